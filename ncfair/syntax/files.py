"""Reading a rule file."""

from __future__ import annotations

import hashlib
import os

from ncfair.errors import RuleError
from ncfair.syntax.diagnostics import Diagnostic
from ncfair.syntax.source import Source, Span

MAX_BYTES = 10 * 2**20


def read_source(path: str | os.PathLike[str], used_at: Span | None = None) -> Source:
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RuleError([Diagnostic(f"cannot read {name}: {cause}", used_at)]) from None
    return decode_source(name, content, used_at)


def text_source(name: str, text: str) -> Source:
    return decode_source(name, text.encode(errors="surrogatepass"))


def decode_source(name: str, content: bytes, used_at: Span | None = None) -> Source:
    if len(content) > MAX_BYTES:
        message = f"{name} is larger than 10 MB, which is the limit for a rule file"
        raise RuleError([Diagnostic(message, used_at)])
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"{name}:{line}: this is not UTF-8 text"
        raise RuleError([Diagnostic(message, used_at, "save the rule file as UTF-8")]) from None
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Source(name, text, hashlib.sha256(content).hexdigest(), newline)
