"""Any Python function as a model."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ncfair.ir.nodes import Feature
from ncfair.models.runtime import Columns, Runtime, as_table
from ncfair.models.structure import Structure, Untranslatable


class FunctionRuntime(Runtime):
    """Several parameters are the features, each an array. A single one takes the whole table."""

    output = "value"
    block_rows = 0

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._parameters: list[str] = []
        with suppress(TypeError, ValueError):  # built-in functions have no signature
            self._parameters = [
                name
                for name, parameter in inspect.signature(function).parameters.items()
                if parameter.default is parameter.empty
                and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            ]
        if len(self._parameters) > 1:
            self.names = tuple(self._parameters)

    def fingerprint(self) -> object:
        return self._function

    def check(self, features: Sequence[Feature], by_name: bool) -> None:
        """A function takes whatever it is given."""

    def run(self, columns: Columns, names: Sequence[str] | None) -> Any:
        if names is not None and list(names) == self._parameters:
            return self._function(**dict(zip(names, columns, strict=True)))
        return self._function(as_table(columns, names))

    def translate(self, width: int) -> Structure:
        raise Untranslatable("it is a Python function")
