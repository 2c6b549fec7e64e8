"""The types that a DMN file declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ncfair.importers.decisions import Unreadable
from ncfair.ir.types import Kind

_KINDS = {
    **dict.fromkeys(("number", "double", "decimal", "float"), Kind.REAL),
    **dict.fromkeys(("integer", "long", "int"), Kind.INT),
    "string": Kind.TEXT,
    "boolean": Kind.BOOL,
    "date": Kind.DATE,
}
_UNSTATED = ("", "any", "<undefined>", "undefined")
_DEEPEST, _MOST_FIELDS = 20, 10_000


class Declared(NamedTuple):
    kind: Kind | None = None
    allowed: str = ""  # unary tests
    fault: str = ""  # why it cannot be imported, should anything read it

    def usable(self) -> Declared:
        if self.fault:
            raise Unreadable(self.fault)
        return self


class Types:
    def __init__(self, root: Element) -> None:
        self._items = {each.get("name", ""): each for each in root.findall("itemDefinition")}

    def of(self, reference: str | None) -> Declared:
        return next(self.fields("", reference))[1]

    def fields(self, name: str, reference: str | None) -> Iterator[tuple[str, Declared]]:
        """The name with its type and then, of a structure, each `name.field` with its own."""
        pending: list[tuple[str, str | Element, str, int]] = [(name, reference or "", "", 0)]
        for _ in range(_MOST_FIELDS):
            if not pending:
                return
            path, type, allowed, depth = pending.pop()
            if isinstance(type, str):
                bare = type.strip().rpartition("}")[2].rpartition(":")[2]
                if (item := self._items.get(type, self._items.get(bare))) is None:
                    kind = _KINDS.get(bare.lower())
                    is_known = kind or bare.lower() in _UNSTATED
                    yield (
                        path,
                        Declared(
                            kind, allowed, "" if is_known else f"the type {bare} is not imported"
                        ),
                    )
                    continue
                type = item
            own = type.findtext("allowedValues/text") or type.findtext("typeConstraint/text") or ""
            if type.get("isCollection") == "true" or depth > _DEEPEST:
                yield (
                    path,
                    Declared(
                        fault="it is a list" if depth <= _DEEPEST else "its type is nested too deep"
                    ),
                )
            elif parts := type.findall("itemComponent"):
                yield path, Declared(fault="it is a structure, of which only fields are imported")
                pending += ((f"{path}.{x.get('name')}", x, "", depth + 1) for x in reversed(parts))
            else:
                pending.append((path, type.findtext("typeRef") or "", allowed or own, depth + 1))
        raise Unreadable(f"its type has more than {_MOST_FIELDS:,} fields")
