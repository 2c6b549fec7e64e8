"""Writes mortgages.csv: synthetic mortgage applications. Nobody in it exists."""

import csv
import random
from pathlib import Path

ROWS = 3_000
SEED = 5
RACES = {"White": 60, "Black": 20, "Hispanic": 20}
# The planted flaws: the policy's demand for five years in a job falls hardest on two groups, and
# says little about credit; and loan officers make more exceptions for White applicants.
YEARS_IN_JOB = {"White": 28, "Black": 12, "Hispanic": 13}
EXCEPTIONS = {"White": 0.35, "Black": 0.1, "Hispanic": 0.15}


def applicant(chance: random.Random, number: int) -> list[object]:
    race = chance.choices([*RACES], [*RACES.values()])[0]
    score = min(max(round(chance.normalvariate(715 if race == "White" else 700, 55)), 300), 850)
    debt = round(min(max(chance.normalvariate(32, 8), 5), 70))
    years = min(int(chance.expovariate(1 / YEARS_IN_JOB[race])), 40)
    meets_policy = score >= 620 and debt <= 45 and years >= 5
    is_approved = chance.random() < (0.98 if meets_policy else EXCEPTIONS[race])
    return [
        f"synthetic-{number:04}",
        race,
        score,
        f"{debt}%",
        years,
        "yes" if is_approved else "no",
    ]


def table() -> list[list[object]]:
    chance = random.Random(SEED)
    header: list[object] = ["id", "race", "score", "debt_ratio", "years_in_job", "approved"]
    return [header, *(applicant(chance, number) for number in range(1, ROWS + 1))]


if __name__ == "__main__":
    with Path(__file__).with_name("mortgages.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(table())
