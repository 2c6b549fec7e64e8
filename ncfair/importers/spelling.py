"""Users' names and text, as a rule file can hold them."""

from __future__ import annotations

import json
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable

from ncfair.ir.signatures import FUNCTIONS
from ncfair.syntax.grammar import tables
from ncfair.wording import printable

_WIDTH = 100


def reserved_names() -> set[str]:
    return {*tables().keywords, *FUNCTIONS}


def free_name(column: str, taken: Collection[str]) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", column))
    letters = "".join(c if f"a{c}".isidentifier() and c.isprintable() else "_" for c in spaced)
    stem = unicodedata.normalize("NFKC", re.sub("_+", "_", letters).strip("_").lower())
    if not stem.isidentifier():
        stem = f"column_{stem}".rstrip("_")
    name, number = f"{stem}_" if stem in taken else stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def literal(text: str) -> str:
    """A string of the language, in which nothing is invisible or ends the line."""
    spelled = json.dumps(text, ensure_ascii=False)
    if spelled.isprintable():
        return spelled
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in spelled)


def label_set(labels: Iterable[str]) -> str:
    return f"{{{', '.join(map(literal, labels))}}}"


def comment(text: str) -> list[str]:
    lines = textwrap.wrap(
        printable(text), _WIDTH - 2, break_on_hyphens=False, break_long_words=False
    )
    return [f"# {line}" for line in lines]
