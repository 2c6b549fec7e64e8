"""One pass over a table of any size: read, keep, validate, evaluate, count."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from ncfair.data.options import ReadOptions
from ncfair.data.table import open_table
from ncfair.findings import DataSummary, RowCount
from ncfair.ir.module import Module
from ncfair.scan.counters import Counter
from ncfair.scan.job import Job, Subtotal
from ncfair.wording import counted

INVALID = "invalid value"


@dataclass(frozen=True)
class Scan:
    summary: DataSummary
    warnings: tuple[str, ...]
    tallies: tuple[Any, ...]


def is_dask_frame(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def scan(
    module: Module,
    data: Any,
    options: ReadOptions,
    counters: Sequence[Counter],
    *,
    listing: tuple[Counter, Callable[[Any], object]] | None = None,
    scheduler: str | None = None,
) -> Scan:
    """The tallies come in the order of the counters.

    What the counter in `listing` gives is not added up, but handed to its function in table order.
    """
    job = Job(module, options, counters, listing and listing[0])

    def handed_over(subtotal: Subtotal) -> Subtotal:
        for piece in subtotal.listings:
            assert listing is not None
            listing[1](piece)
        return replace(subtotal, listings=())

    def add_up(subtotals: Iterable[Subtotal]) -> Subtotal:
        return reduce(operator.add, map(handed_over, subtotals))

    path = sha256 = None
    if is_dask_frame(data):
        from ncfair.scan.sources.dask import scan_frame

        total = add_up(scan_frame(job, data))
    else:
        with open_table(
            data, job.evaluator.inputs, options, batch_rows=job.evaluator.batch_rows
        ) as table:
            if scheduler is None:
                total = add_up(table.map(job))
            else:
                from ncfair.scan.sources.dask import connect, scan_file

                with connect(scheduler) as client:
                    total = add_up(scan_file(job, table, client))
            path, sha256 = table.path, table.sha256()
    reasons = [*(keep.span.phrase for keep in module.keeps), INVALID]
    dropped = [RowCount(*each) for each in zip(reasons, total.dropped, strict=True)]
    summary = DataSummary(
        path=path,
        sha256=sha256,
        rows_read=total.rows,
        rows_kept=total.rows - sum(total.dropped),
        dropped=tuple(dropped if total.dropped[-1] else dropped[:-1]),
    )
    warnings = [*job.literal_counter.warnings(total.literals_seen)] if total.rows else []
    warnings += (
        f"{keep.span}: `{keep.span.phrase}` drops {counted(rows, 'row')} for lack of a value, not "
        "because it is false. If that is meant, put a `keep not missing(…)` before it."
        for keep, rows in zip(module.keeps, total.unknown, strict=True)
        if rows
    )
    return Scan(summary, tuple(warnings), total.tallies)
