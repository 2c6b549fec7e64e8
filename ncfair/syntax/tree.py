"""The syntax tree. Its shapes are those of grammar/rule.lark, and it keeps every token."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ncfair.syntax.source import Source, Span


class Tree(NamedTuple):
    """`kind` is a grammar rule, a terminal such as NAME, or a keyword or sign in double quotes."""

    kind: str
    source: Source
    start: int
    end: int
    children: Sequence[Tree] = ()

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def span(self) -> Span:
        return Span(self.source, self.start, self.end)

    @property
    def identifier(self) -> str:
        """A NAME or dotted `name`, in one Unicode form."""
        text = self.text
        if len(self.children) > 1:
            text = "".join(child.text for child in self.children)
        return unicodedata.normalize("NFC", text)

    def find(self, kind: str) -> Tree | None:
        return next((child for child in self.children if child.kind == kind), None)

    def all(self, *kinds: str) -> list[Tree]:
        return [child for child in self.children if child.kind in kinds]

    def child(self, kind: str) -> Tree:
        return self.all(kind)[0]

    def walk(self) -> Iterator[Tree]:
        """This tree and all below it, in the order of the text."""
        pending = [self]
        while pending:
            tree = pending.pop()
            yield tree
            pending.extend(reversed(tree.children))
