"""Prints the tables of Telukunta and Nadendla's paper beside what its definitions give.

    python rules/reproduce_noncomparative.py [FOLDER]

FOLDER holds compas.csv, adult.csv and german.csv. Without it, `ncfair datasets` fetches them.
"""

import math
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import ncfair

# Each table's attribute: its name in the paper, its name in the rule file, the unprivileged group.
ATTRIBUTES = [
    ("compas", "COMPAS sex", "sex", "Male"),
    ("compas", "COMPAS race", "race", "African-American"),
    ("adult", "Adult sex", "sex", "Female"),
    ("adult", "Adult race", "ethnicity", "Other"),
    ("german", "German sex", "sex", "Female"),
    ("german", "German age", "age_group", "under 26"),
]
PUBLISHED_ROWS = {"compas": 5278, "adult": 32561, "german": 1000}
TABLE_I = {
    "statistical_parity_difference": ["-0.05", "-0.02", "0.02", "-0.05", "0.03", "0.07"],
    "equal_opportunity_difference": ["0.12", "0.08", "0.01", "0.01", "0.01", "0.01"],
    "calibration_difference": ["-0.003", "0.09", "0.01", "0.01", "0.01", "0.01"],
}
TABLE_II_DISTANCES = ["-0.13", "-0.13", "-0.19", "-0.10", "-0.07", "-0.14"]
TABLE_II_BOUNDS = ["-0.29", "-0.29", "-0.66", "-0.7", "-0.32", "-0.38"]
KAPPAS = [0, 0.1, 0.25, 0.5, 1, 2, 4, 8]

Reports = dict[str, ncfair.Report]


def table_path(name: str, folder: str | None) -> Path:
    if folder is not None:
        return Path(folder, f"{name}.csv")
    command = [sys.executable, "-m", "ncfair", "datasets", name]
    fetched = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if fetched.returncode:
        sys.exit(fetched.returncode)
    return Path(fetched.stdout.strip())


def markdown(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"## {title}", "", *lines])


def beside(ours: float, published: str) -> str:
    """In bold unless our figure, rounded or cut short, is the published one."""
    scale = 10 ** len(published.split(".")[1])
    follows = round(float(published) * scale) in (round(ours * scale), math.trunc(ours * scale))
    return f"{ours:.4f} ({published if follows else f'**{published}**'})"


def finding(report: ncfair.Report, audit: str, kind: str, by: str | None = None) -> ncfair.Finding:
    return next(f for f in report.checks if (f.subject, f.kind, f.by) == (audit, kind, by))


def measure(report: ncfair.Report, audit: str, name: str, by: str, group: str) -> float:
    measures = report.measures.set_index(["audit", "subject", "measure", "by", "group"]).value
    return float(measures.to_dict()[audit, "system", name, by, group])


def populations(reports: Reports) -> Iterator[list[str]]:
    for name, published in PUBLISHED_ROWS.items():
        found = finding(reports[name], "recorded_outcomes", "noncomparative")
        counts = [found.figures[figure] for figure in ("flagged", "worse", "better")]
        yield [name, f"{found.rows:,} ({published:,})", *(f"{count:,}" for count in counts)]


def curve(report: ncfair.Report) -> Iterator[list[str]]:
    steps = finding(report, "compas", "individual").tables[0].rows
    reached = [[step for step in steps if step[0] <= kappa][-1] for kappa in KAPPAS]
    for title, column in (("δ of the auditor", 2), ("δ of COMPAS", 1)):
        yield [title, *(f"{step[column]:g}" for step in reached)]


def first_table(reports: Reports) -> Iterator[list[str]]:
    for at, (name, title, by, group) in enumerate(ATTRIBUTES):
        ours = {key: measure(reports[name], "auditor_fairness", key, by, group) for key in TABLE_I}
        yield [title, *(beside(ours[key], published[at]) for key, published in TABLE_I.items())]


def second_table(reports: Reports) -> Iterator[list[str]]:
    for at, (name, title, by, group) in enumerate(ATTRIBUTES):
        report, audit = reports[name], "recorded_outcomes"
        difference = measure(report, audit, "statistical_parity_difference", by, group)
        figures = finding(report, audit, "transfer", by).figures
        yield [
            title,
            beside(difference, TABLE_II_DISTANCES[at]),
            f"{figures['lipschitz_needed']:.4f}",
            beside(figures["lipschitz_bound"], TABLE_II_BOUNDS[at]),
            f"{figures['assumption_free_bound']:.4f}",
        ]


def main(folder: str | None = None) -> None:
    reports = {
        name: ncfair.load(Path(__file__).with_name(f"{name}.rule")).check(table_path(name, folder))
        for name in PUBLISHED_ROWS
    }
    tables = [
        markdown(
            "The tables, and Figure 4",
            ["Table", "Rows", "Outcome differs from the auditor's", "Worse", "Better"],
            populations(reports),
        ),
        markdown("Figure 3", ["κ", *map(str, KAPPAS)], curve(reports["compas"])),
        markdown(
            "Table I",
            ["Auditor", "Statistical parity", "Equal opportunity", "Calibration"],
            first_table(reports),
        ),
        markdown(
            "Table II",
            ["Recorded outcomes", "Statistical parity", "Fitted M", "2Mε + δ", "δ + r(a) + r(b)"],
            second_table(reports),
        ),
    ]
    print("\n\n".join(tables))


if __name__ == "__main__":
    if len(sys.argv) > 2 or any(argument.startswith("-") for argument in sys.argv[1:]):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except ncfair.Error as error:
        sys.exit(f"error: {error}")
