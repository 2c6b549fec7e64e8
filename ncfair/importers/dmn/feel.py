"""Unary tests and plain arithmetic. Any other FEEL is refused."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from datetime import date
from fractions import Fraction

from ncfair.importers.decisions import Bound, Expression, Test, Unreadable, Variable, agree
from ncfair.ir.types import Kind

_DEEPEST, _LONGEST = 50, 100_000
_NUMBER = re.compile(r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,2})?", re.ASCII)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_DATE = re.compile(r'date\s*\(\s*"(\d{4}-\d\d-\d\d)"\s*\)|@"(\d{4}-\d\d-\d\d)"')
_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_COMMENT = re.compile(rf"({_STRING.pattern})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_WORDS = {
    *("if", "then", "else", "for", "in", "some", "every", "satisfies", "return", "function"),
    *("and", "or", "not", "between", "instance", "null", "true", "false"),
}
_BEYOND = "only literals, comparisons, ranges, lists, `not(…)` and plain arithmetic are imported"


def is_name(text: str) -> bool:
    """FEEL's names may have spaces."""
    words = text.split()
    is_plain = all(re.fullmatch(r"\w+(?:\.\w+)*", word) and word not in _WORDS for word in words)
    return bool(words) and is_plain and not text[0].isdigit()


class Parser:
    """`names` may hold spaces and signs. `resolve` gives the variable of any name."""

    def __init__(
        self, text: str, names: Collection[str], resolve: Callable[[str], Variable]
    ) -> None:
        if len(text) > _LONGEST:
            raise Unreadable(f"it is longer than {_LONGEST:,} characters")
        self._rest = _COMMENT.sub(lambda match: match[1] or " ", text).strip()
        self._names, self._resolve, self._depth = names, resolve, 0

    def test(self) -> Test | None:
        if self._rest in ("", "-"):
            return None
        is_negated = bool(self._match(re.compile(r"not\s*\(")))
        if not is_negated and self._take("!="):
            found = self._alternatives()
            if len(found.alternatives) + found.with_null > 1 or not found.is_list:
                raise Unreadable(_BEYOND)
            return self._ended(found._replace(is_negated=True))
        found = self._alternatives()._replace(is_negated=is_negated)
        if is_negated and not self._take(")"):
            raise Unreadable(_BEYOND)
        return self._ended(found)

    def result(self) -> Expression | None:
        if self._rest in ("", "null"):
            return None
        found = self._sum()
        self._ended(Test())
        return found

    def _ended(self, test: Test) -> Test:
        if self._rest:
            raise Unreadable(_BEYOND)
        return test

    def _take(self, *signs: str) -> str:
        sign = next((each for each in signs if self._rest.startswith(each)), "")
        self._rest = self._rest[len(sign) :].lstrip()
        return sign

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._rest):
            self._take(match[0])
        return match

    def _alternatives(self) -> Test:
        found, with_null = [], False
        while True:
            if self._match(re.compile(r"(?:=\s*)?null\b")):
                with_null = True
            else:
                found.append(self._alternative())
            if not self._take(","):
                return Test(tuple(found), with_null)

    def _alternative(self) -> tuple[Bound, ...]:
        if sign := self._take("<=", ">=", "<", ">", "="):
            return (("==" if sign == "=" else sign, self._sum()),)
        start = self._rest
        if opening := self._take("[", "(", "]"):
            low = self._sum()
            if self._take(".."):
                high, closing = self._sum(), self._take("]", ")", "[")
                if not closing:
                    raise Unreadable("its range is not closed")
                return (">=" if opening == "[" else ">", low), (
                    "<=" if closing == "]" else "<",
                    high,
                )
            self._rest = start
        return (("==", self._sum()),)

    def _sum(self) -> Expression:
        found = self._product()
        while sign := self._take("+", "-"):
            found = _arithmetic(found, sign, self._product())
        return found

    def _product(self) -> Expression:
        found = self._operand()
        while not self._rest.startswith("**") and (sign := self._take("*", "/")):
            found = _arithmetic(found, sign, self._operand())
        return found

    def _operand(self) -> Expression:
        if opening := self._take("-", "("):
            self._depth += 1
            if self._depth > _DEEPEST:
                raise Unreadable(f"it is nested more than {_DEEPEST} deep")
            inner = self._operand() if opening == "-" else self._sum()
            self._depth -= 1
            if opening == "(" and not self._take(")"):
                raise Unreadable(_BEYOND)
            if opening == "-" and isinstance(inner.constant, Fraction):
                return Expression.of(-inner.constant)
            if opening == "-":
                return _arithmetic(Expression.of(Fraction(-1)), "*", inner)
            is_simple = inner.variable or inner.constant is not None
            return inner if is_simple else inner._replace(text=f"({inner.text})")
        return self._literal() or self._name()

    def _literal(self) -> Expression | None:
        try:
            if match := self._match(_NUMBER):
                return Expression.of(Fraction(match[0]))
            if match := self._match(_STRING):
                escaped = re.sub(r"\\(.)", lambda x: "'" if x[1] == "'" else x[0], match[0])
                return Expression.of(json.loads(escaped, strict=False))
            if match := self._match(_DATE):
                return Expression.of(date.fromisoformat(match[1] or match[2]))
        except ValueError as error:
            raise Unreadable(f"its literal is not valid ({error})") from error
        match = self._match(re.compile(r"(true|false)\b"))
        return Expression.of(match[1] == "true") if match else None

    def _name(self) -> Expression:
        known = (x for x in self._names if re.match(rf"{re.escape(x)}(?!\w|\.\w)", self._rest))
        plain = _NAME.match(self._rest)
        name = max(known, key=len, default=plain[0] if plain else "")
        if not name or name in _WORDS or not self._take(name) or self._rest.startswith("("):
            raise Unreadable(_BEYOND)
        return Expression.naming(self._resolve(name))


def _arithmetic(left: Expression, sign: str, right: Expression) -> Expression:
    for side in (left, right):
        try:
            agree(Expression.of(Fraction(1, 2)), side)
        except Unreadable:
            raise Unreadable("only arithmetic on numbers is imported") from None
    is_whole = sign != "/" and left.kind is right.kind is Kind.INT
    kind = Kind.INT if is_whole else Kind.REAL
    return Expression(f"{left.text} {sign} {right.text}", kind, reads=left.reads + right.reads)
