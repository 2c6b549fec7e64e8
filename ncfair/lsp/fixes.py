"""The quick fix that closes a gap with a new clause."""

from __future__ import annotations

from typing import NamedTuple

from ncfair.ir.module import Rule
from ncfair.ir.types import Kind, Type, spell


class Insertion(NamedTuple):
    offset: int
    text: str


def clause_for_gap(rule: Rule, condition: str) -> Insertion:
    """The value is only a placeholder of the rule's type, and a comment says so."""
    text = rule.span.source.text
    # First, because in an ordered rule an unknown condition stops everyone behind it.
    offset = rule.clauses[0].span.start
    line_start = text.rfind("\n", 0, offset) + 1
    clause = f"  when {condition} -> {_placeholder(rule.type)}  # TODO: choose the value\n"
    if text[line_start:offset].strip():
        return Insertion(offset, f"\n{clause}")
    return Insertion(line_start, clause)


def _placeholder(type: Type) -> str:
    if type.is_label:
        return spell(type.labels[0] if type.labels else "", type)
    if type.kind is Kind.BOOL:
        return "false"
    return spell(next(value for value in (type.low, type.high, 0) if value is not None), type)
