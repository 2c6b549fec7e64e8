"""A Pygments lexer for rule files, on the language's own tokens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pygments.lexer import Lexer
from pygments.token import (
    Comment,
    Error,
    Keyword,
    Literal,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Whitespace,
)

from ncfair.syntax.lexer import STRAY, tokens
from ncfair.syntax.source import Source

_STYLES = {
    "COMMENT": Comment.Single,
    "STRING": String.Double,
    "NUMBER": Number,
    "DATE": Literal.Date,
    STRAY: Error,
    **{f'"{word}"': Keyword.Constant for word in ("true", "false")},
    **{f'"{word}"': Operator.Word for word in ("and", "or", "not", "in", "implies")},
    **{f'"{sign}"': Punctuation for sign in "(){},:."},
}


class RuleLexer(Lexer):
    name = "ncfair"
    aliases = ["ncfair", "rule"]  # noqa: RUF012 - Pygments declares these as lists
    filenames = ["*.rule"]  # noqa: RUF012

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        written, before = 0, ""
        for token in list(tokens(Source("", text), comments=True))[:-1]:
            if token.start > written:
                yield written, Whitespace, text[written : token.start]
            if token.kind != "NAME":
                style = _STYLES.get(token.kind) or (Keyword if token.text.isalpha() else Operator)
            elif before in ('":"', '"optional"'):
                style = Keyword.Type
            else:
                style = Name.Function if text.startswith("(", token.end) else Name
            yield token.start, style, token.text
            written, before = token.end, token.kind
        if written < len(text):
            yield written, Whitespace, text[written:]
