"""Writes pay.csv: a synthetic payroll. Nobody in it exists."""

import csv
import math
import random
from pathlib import Path

ROWS = 600
SEED = 7
GRADES = {"Associate": 48_000, "Specialist": 62_000, "Senior": 80_000, "Lead": 104_000}
GRADE_SHARES = {"Female": [38, 33, 20, 9], "Male": [27, 32, 26, 15]}
SITES = {"North": 1.0, "South": 0.94, "City": 1.12}


def employee(chance: random.Random, number: int) -> list[object]:
    sex, site = chance.choice([*GRADE_SHARES]), chance.choice([*SITES])
    grade = chance.choices([*GRADES], GRADE_SHARES[sex])[0]
    service = min(int(chance.expovariate(1 / 6)), 35)
    # The planted flaw: women are paid about 4% less than men of the same grade, site and service.
    premium = 0.008 * service - 0.04 * (sex == "Female") + chance.normalvariate(0, 0.05)
    salary = round(GRADES[grade] * SITES[site] * math.exp(premium), -2)
    return [f"synthetic-{number:04}", sex, grade, site, service, f"${salary:,.2f}"]


def table() -> list[list[object]]:
    chance = random.Random(SEED)
    header: list[object] = ["employee", "sex", "grade", "site", "service", "salary"]
    return [header, *(employee(chance, number) for number in range(1, ROWS + 1))]


if __name__ == "__main__":
    with Path(__file__).with_name("pay.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(table())
