"""Writes the price files, which are made up and the same every time: python -m battery.generate"""

import math
import random
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

FILES = {2021: "train", 2022: "train", 2023: "validation", 2024: "test"}


def days(seed: int = 0) -> Iterator[tuple[date, list[int]]]:
    """Two peaks and two dips, whose hours move with the weather. A calm evening may spike."""
    rng, wind, noise = random.Random(seed), 0.0, 0.0
    day = date(min(FILES), 1, 1)
    while day.year in FILES:
        summer = (1 - math.cos(math.tau * day.timetuple().tm_yday / 365)) / 2
        wind = 0.6 * wind + rng.gauss(0, 0.8)
        demand = (0.6 if day.weekday() >= 5 else 1) * math.exp(-0.25 * wind)
        sun = (0.2 + 0.8 * summer) * rng.random()
        spike = rng.expovariate(1 / 90) if rng.random() < 0.15 - 0.1 * wind else 0
        night, morning, noon, evening = (rng.gauss(hour, 1.5) for hour in (3, 8, 13, 19))
        prices = []
        for hour in range(24):
            noise = 0.8 * noise + rng.gauss(0, 5)
            peaks = 25 * _bump(hour, morning, 1.5) + 45 * _bump(hour, evening, 1.8)
            dips = 20 * _bump(hour, night, 2.5) + 70 * sun * _bump(hour, noon, 2.2)
            price = 80 - 8 * wind + demand * peaks - dips + spike * _bump(hour, evening, 1) + noise
            prices.append(round(price))
        yield day, prices
        day += timedelta(days=1)


def write(folder: Path) -> None:
    header = ",".join(["date", *(f"h{hour:02}" for hour in range(24))])
    lines = {name: [header] for name in FILES.values()}
    for day, prices in days():
        lines[FILES[day.year]].append(",".join(map(str, [day, *prices])))
    for name, own in lines.items():
        (folder / f"{name}.csv").write_text("\n".join(own) + "\n")


def _bump(hour: float, centre: float, width: float) -> float:
    return math.exp(-(((hour - centre) / width) ** 2) / 2)


if __name__ == "__main__":
    write(Path(__file__).with_name("data"))
