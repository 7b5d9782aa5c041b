"""CSV and Parquet files, read the way people really save them."""
