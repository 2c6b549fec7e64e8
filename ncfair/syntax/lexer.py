"""Text to tokens. A word is a keyword wherever it stands, so `x not inside` is never misread."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ncfair.syntax.grammar import END, tables
from ncfair.syntax.source import Source
from ncfair.syntax.tree import Tree

STRAY = "STRAY"


@cache
def _pattern() -> re.Pattern[str]:
    patterns = dict(tables().patterns)
    space = patterns.pop("SPACE")
    signs = sorted((sign for sign in tables().literals if not sign.isalpha()), key=len)
    patterns |= {"SIGN": "|".join(map(re.escape, reversed(signs))), STRAY: ".", "END": r"\Z"}
    choices = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
    return re.compile(f"(?:{space})?+(?:{choices})")


def tokens(source: Source, *, comments: bool = False) -> Iterator[Tree]:
    """Every token and then END. What the language has no token for is STRAY."""
    literals = tables().literals
    new = tuple.__new__  # a third faster than Tree(…), which counts in generated files
    last = 0
    for match in _pattern().finditer(source.text):
        kind = match.lastgroup or STRAY
        start, end = match.span(kind)
        if kind == "NAME" or kind == "SIGN":
            word = match[kind]
            kind = literals.get(word) or ("NAME" if word.isidentifier() else STRAY)
        elif kind == "END":
            break
        elif kind == "COMMENT" and not comments:
            continue
        last = end
        yield new(Tree, (kind, source, start, end, ()))
    yield Tree(END, source, last, last)
