"""Reads hourly prices, in euros a MWh, from a CSV file with a row for each day."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

DAY, WEEK = 24, 168  # hours


class Prices(NamedTuple):
    """Each list has an item for each hour. The statistics are of the 24 hours up to it."""

    now: list[float]
    mean: list[float]
    spread: list[float]


@cache
def read_prices(path: str) -> Prices:
    with Path(path).open(newline="") as file:
        _, *days = csv.reader(file)
    now = np.array([day[1:] for day in days], float).ravel()
    last_day = sliding_window_view(np.pad(now, (DAY - 1, 0), "edge"), DAY)
    return Prices(now.tolist(), last_day.mean(1).tolist(), last_day.std(1).tolist())
