"""The Python interface to a rule file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ncfair.data.options import ReadOptions
from ncfair.engine.loading import compile_module, load_module
from ncfair.errors import UsageError
from ncfair.ir.module import Module

if TYPE_CHECKING:
    from ncfair.engine.auditors.run import AuditorsReport
    from ncfair.engine.explain.run import Explanation
    from ncfair.report.report import Report


class Program:
    """A checked rule file, from `ncfair.load` or `ncfair.compile`. It never changes.

    `data` is a path, a pandas, Polars or Dask frame, an Arrow table or a dict of arrays. The
    `options` for reading it are `encoding`, `separator`, `decimal`, `sheet` and `on_invalid`.
    `budget` multiplies the work that the solver may do on each question.
    """

    def __init__(self, module: Module) -> None:
        self._module = module

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return tuple(input.name for input in self._module.inputs)

    @property
    def rules(self) -> tuple[str, ...]:
        """The names of the rules."""
        return tuple(rule.name for rule in self._module.rules if not rule.aliased)

    @property
    def audits(self) -> tuple[str, ...]:
        """The names of the audits."""
        return tuple(audit.name for audit in self._module.audits)

    def evaluate(self, data: Any, rule: str | None = None, **options: str) -> Any:
        """One rule's value for every row as a Series, or all rules' as a DataFrame."""
        from ncfair.engine.evaluate.run import evaluate

        return evaluate(self._module, data, rule, ReadOptions.from_keywords(options))

    def keep(self, data: Any, **options: str) -> Any:
        """The rows for which every `keep` is true."""
        from ncfair.engine.evaluate.run import keep

        return keep(self._module, data, ReadOptions.from_keywords(options))

    def explain(self, person: Mapping[str, object], *, budget: float = 1) -> Explanation:
        """What each rule gives one person, why, and the smallest change that alters it."""
        from ncfair.engine.explain.run import explain

        return explain(self._module, person, budget=budget)

    def verify(self, *, budget: float = 1) -> Report:
        """The rule checks and claims, over every possible person."""
        from ncfair.engine.check.run import check_without_table

        return check_without_table(self._module, (), budget)

    def check(
        self, data: Any = None, *, audit: str | None = None, budget: float = 1, **options: str
    ) -> Report:
        """The proofs, and the audits (or one) on a table. Without a table those are skipped."""
        from ncfair.engine.check.run import check, choose_audits

        audits = choose_audits(self._module.audits, audit)
        return check(self._module, data, ReadOptions.from_keywords(options), audits, budget=budget)

    def diff(self, new: Program, data: Any = None, *, budget: float = 1, **options: str) -> Report:
        """Prove this version equal to `new`, or list whom they treat differently."""
        from ncfair.engine.diff.run import diff

        if not isinstance(new, Program):
            raise UsageError("`diff` takes another Program\nhelp: make it with `ncfair.load`")
        reading = ReadOptions.from_keywords(options)
        return diff(self._module, new._module, data, reading, budget=budget)

    def auditors(
        self,
        data: Any,
        feedback: Any,
        *,
        key: str | None = None,
        audit: str | None = None,
        epsilon: float | None = None,
        **options: str,
    ) -> AuditorsReport:
        """Which auditors are fair. `feedback` has `auditor`, the key, and `outcome` or `flag`."""
        from ncfair.engine.auditors.run import assess_auditors

        reading = ReadOptions.from_keywords(options)
        return assess_auditors(
            self._module, data, feedback, reading, key=key, audit_name=audit, epsilon=epsilon
        )

    def __repr__(self) -> str:
        return f"<Program {self._module.sources[0].path}: rules {', '.join(self.rules) or 'none'}>"


def load(path: str | os.PathLike[str], *, models: Mapping[str, object] | None = None) -> Program:
    """Read and check a rule file. `models` gives the model of a `let`, by its name."""
    return Program(load_module(path, models))


def compile(text: str, *, models: Mapping[str, object] | None = None) -> Program:
    """Check the text of a rule file. Paths in it are relative to the current folder."""
    if not isinstance(text, str):
        raise UsageError("`compile` takes the text of a rule file\nhelp: `load` takes a path")
    return Program(compile_module(text, models))
