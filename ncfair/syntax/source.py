"""The text of a rule file, and places in it."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

_EXCERPT_LINES = 40


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    text: str
    sha256: str = ""
    newline: str = "\n"  # as saved; `text` always has line feeds

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line_text(self, line: int) -> str:
        end = self.line_starts[line] - 1 if line < len(self.line_starts) else len(self.text)
        return self.text[self.line_starts[line - 1] : end]


class Place(TypedDict):
    file: str
    line: int
    source: str


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def phrase(self) -> str:
        """The text on one line, without comments, to quote in a sentence."""
        return re.sub(
            r'("(?:[^"\\]|\\.)*")|(?:\s|#.*)+', lambda match: match[1] or " ", self.text
        ).strip()

    @property
    def place(self) -> Place:
        """The fields that tie a finding to this span: `Finding(..., **span.place)`."""
        lines = self.text.split("\n", _EXCERPT_LINES)
        if len(lines) > _EXCERPT_LINES:
            lines[-1] = "  …"
        return {"file": self.source.path, "line": self.line, "source": "\n".join(lines)}

    def __str__(self) -> str:
        line, column = self.source.position(self.start)
        return f"{self.source.path}:{line}:{column}"
