"""A table that this process reads: a file, a pipe, or a frame in memory."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from ncfair.data.options import ReadOptions
from ncfair.data.table import Table, open_table
from ncfair.ir.module import Input
from ncfair.scan.job import Job, Subtotal
from ncfair.scan.sources.base import RowWork, Source


class LocalSource(Source):
    def __init__(self, data: Any, options: ReadOptions) -> None:
        self._data, self.options = data, options
        self._sha256: str | None = None

    def open(
        self, inputs: Mapping[int, Input], *, whole: bool = False, batch_rows: int | None = None
    ) -> Table:
        return open_table(self._data, inputs, self.options, whole=whole, batch_rows=batch_rows)

    def subtotals(self, job: Job) -> Generator[Subtotal, None, None]:
        with self.open(job.evaluator.inputs, batch_rows=job.evaluator.batch_rows) as table:
            yield from self._counted(job, table)
            self._sha256 = table.sha256()

    def _counted(self, job: Job, table: Table) -> Iterator[Subtotal]:
        return table.map(job)

    def sha256(self) -> str | None:
        return self._sha256

    def map_rows(self, work: RowWork) -> Any:
        return work(self._data)


class FrameSource(LocalSource):
    is_frame = True


class FileSource(LocalSource):
    def __init__(self, path: str, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.path, self.files = path, (path,)
        self.can_reread = os.path.isfile(path) or os.path.isdir(path)

    def anchored(self) -> Source:
        return FileSource(os.path.abspath(self._data), self.options)
