"""Writes hiring.csv: synthetic job applications. Nobody in it exists."""

import csv
import random
from pathlib import Path

ROWS = 3_000
SEED = 144
SEXES = {"Female": 47, "Male": 49, "Decline to state": 4}
RACES = {
    "White": 38,
    "Hispanic or Latino": 22,
    "Black or African American": 18,
    "Asian": 12,
    "Two or more races": 3,
    "Native American or Alaska Native": 1,
    "Native Hawaiian or Pacific Islander": 1,
    "Decline to state": 5,
}
PASS_MARKS = {"Analyst": 62, "Technician": 55}


def applicant(chance: random.Random, number: int) -> list[object]:
    sex, race = (chance.choices([*shares], [*shares.values()])[0] for shares in (SEXES, RACES))
    job = chance.choice([*PASS_MARKS])
    # The planted flaw, which the totals hide: the analysts' test marks women down, and the
    # technicians' test marks them up a little.
    bias = {"Analyst": -5, "Technician": 3}[job] if sex == "Female" else 0
    score = min(max(round(chance.normalvariate(60 + bias, 14)), 0), 100)
    selected = "yes" if score >= PASS_MARKS[job] else "no"
    return [f"synthetic-{number:04}", sex, race, job, score, selected]


def table() -> list[list[object]]:
    chance = random.Random(SEED)
    header: list[object] = ["applicant", "sex", "race", "job", "score", "selected"]
    return [header, *(applicant(chance, number) for number in range(1, ROWS + 1))]


if __name__ == "__main__":
    with Path(__file__).with_name("hiring.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(table())
