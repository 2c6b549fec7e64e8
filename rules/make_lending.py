"""Writes lending.csv: synthetic loan applications. Nobody in it exists."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

ROWS = 2_000
SEED = 2


def applicant(chance: random.Random, number: int) -> dict[str, object]:
    applied = date(2025, 1, 1) + timedelta(days=chance.randrange(365))
    age = chance.triangular(17, 78, 34)
    born = applied - timedelta(days=int(365.25 * age))
    income = round(min(max(chance.lognormvariate(8.15, 0.4), 900), 20_000), 2)
    debt = round(income * min(chance.betavariate(2.6, 6), 0.9), 2)
    late = min(int(chance.expovariate(0.85)), 12)
    # Older people more often own their home, which makes housing a proxy for age.
    housing = chance.choices(["own", "rent", "other"], [age, 90 - age, 10])[0]
    risk = 0.02 + 0.09 * late + 0.9 * max(0, debt / income - 0.25) + 0.04 * (housing != "own")
    stated = chance.random() > 0.02
    decision = "approve"
    if late > 2:
        decision = "deny"
    elif not stated or debt / income > 0.43:
        decision = "review"
    # The lender's staff send a few people to review whom the policy would decide outright.
    if chance.random() < 0.01:
        decision = "review"
    return {
        "id": f"synthetic-{number:04}",
        "applied": applied,
        "born": born,
        "sex": chance.choices(["female", "male", "declined"], [48, 49, 3])[0],
        "income": f"{income:.2f}" if stated else "",
        "debt": f"{debt:.2f}",
        "late_payments": late,
        "housing": housing,
        "decision": decision,
        "repaid": "yes" if chance.random() > risk else "no",
    }


def main() -> None:
    chance = random.Random(SEED)
    people = [applicant(chance, number) for number in range(1, ROWS + 1)]
    with Path(__file__).with_name("lending.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(people[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(people)


if __name__ == "__main__":
    main()
