"""Opening a path as the kind of table that it holds."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path
from typing import TypeAlias

from ncfair.data.faults import data_error
from ncfair.data.readers.base import Reader, Request
from ncfair.data.readers.streams import ByteStream, TextStream, unreadable_file
from ncfair.errors import DataError, UsageError

_Opened: TypeAlias = tuple[Reader, Callable[[], str] | None]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_PACKINGS = {b"BZh91AY": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "Zstandard"}


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def file_reader(path: str, request: Request, resources: ExitStack) -> _Opened:
    """The source, and a function that gives its SHA-256 once it has been read."""
    name = name_of(path)
    try:
        if path and Path(path).is_dir():
            return _parquet(path, request, resources)
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise UsageError("`-` reads the table from standard input, but nothing is piped in")
        file = sys.stdin.buffer if path == "-" else resources.enter_context(open(path, "rb"))  # noqa: SIM115
        stream = ByteStream(file, name)
    except FileNotFoundError as error:
        raise _not_found(path) from error
    except OSError as error:
        raise unreadable_file(name, error) from error

    # A pipe has no extension, so the first bytes speak too.
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    source: Reader
    if suffix in (".xlsx", ".xlsm") or stream.head.startswith(_WORKBOOKS):
        from ncfair.data.readers.xlsx import WorkbookReader

        return WorkbookReader(stream.whole(), name, request), stream.sha256
    if request.options.sheet is not None:
        raise UsageError(f"`--sheet` is for workbooks, and {name} is not one")
    if suffix == ".parquet" or stream.head.startswith(b"PAR1\x15"):
        if stream.is_plain_file and path != "-":
            return _parquet(path, request, resources)
        from ncfair.data.readers.parquet import ParquetReader

        return ParquetReader(stream.whole(), name, request), stream.sha256
    for magic, packing in _OTHER_PACKINGS.items():
        if stream.head.startswith(magic):
            raise data_error(f"{name} is packed with {packing}", "unpack it into `--data -`")
    text = TextStream(stream, request.options.encoding)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\s*(\[\s*)?\{\s*"', text.head):
        from ncfair.data.readers.jsonl import JsonLinesReader

        source = JsonLinesReader(text, request)
    else:
        from ncfair.data.readers.csv import CsvReader

        source = CsvReader(text, request)
    return source, stream.sha256


def _parquet(path: str, request: Request, resources: ExitStack) -> _Opened:
    from ncfair.data.readers.parquet import ParquetReader

    source = ParquetReader(Path(path), path, request)
    if request.share is not None:
        return source, None
    stop = threading.Event()
    resources.callback(stop.set)
    return source, source.start_hashing(stop).result


def _not_found(path: str) -> DataError:
    wanted = Path(path)
    near = get_close_matches(wanted.name, [each.name for each in wanted.parent.glob("*")], 1, 0.75)
    help = f"did you mean {wanted.with_name(near[0])}?" if near else None
    if "://" in path:
        help = "ncfair reads local files only; download it first"
    return data_error(f"cannot read {path or repr(path)}: there is no such file", help)
