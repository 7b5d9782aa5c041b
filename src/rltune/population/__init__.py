"""Who replaces whom in a population, and how copies mutate. Pure decisions on plain numbers."""
