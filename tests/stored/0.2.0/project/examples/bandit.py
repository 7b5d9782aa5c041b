"""A contextual bandit on a table of your own: here, scikit-learn's wines, written as CSV."""

import csv
from pathlib import Path

from sklearn.datasets import load_wine

import rltune

wines, table = load_wine(), Path("wines.csv")
with table.open("w", newline="") as file:
    rows = ([*row, wines.target_names[x]] for row, x in zip(wines.data, wines.target, strict=True))
    csv.writer(file).writerows([[*wines.feature_names, "cultivar"], *rows])

result = rltune.train("Bandit-v0:neural_ts", overrides={"env.kwargs.table": str(table)})
print(f"Right on {result.score:.0%} of the held-out rows.")
print("The first wine is of", wines.target_names[rltune.load_policy(result.policy)(wines.data[0])])
