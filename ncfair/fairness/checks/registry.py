"""Which examiner answers each `require`. Each is imported only when a file asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ncfair.errors import UsageError
from ncfair.fairness.checks.base import Examiner, options_in_use, refuse_unread
from ncfair.fairness.checks.groups.kinds import KINDS
from ncfair.fairness.checks.groups.question import Question, questions
from ncfair.fairness.counts.layout import Layout
from ncfair.ir.checks import FlowCheck, GroupCheck, IndividualCheck, NoncomparativeCheck
from ncfair.ir.module import Check


def _noncomparative(layout: Layout, check: NoncomparativeCheck) -> list[Examiner]:
    from ncfair.fairness.checks.noncomparative.examiner import NoncomparativeExaminer

    return [NoncomparativeExaminer(layout, check)]


def _individual(layout: Layout, check: IndividualCheck) -> list[Examiner]:
    from ncfair.fairness.checks.individual.examiner import IndividualExaminer

    return [IndividualExaminer(layout, check)]


def _gradient_flow(layout: Layout, check: FlowCheck) -> list[Examiner]:
    from ncfair.fairness.checks.gradient_flow import FlowExaminer

    return [FlowExaminer(layout, check)]


def _rates(question: Question) -> Examiner:
    from ncfair.fairness.checks.groups.examiner import GroupExaminer

    return GroupExaminer(question)


# The ways to answer any group check, each after when it applies. The first that applies is taken.
GROUP_METHODS: tuple[tuple[Callable[[Question], object], Callable[[Question], Examiner]], ...] = (
    (lambda question: True, _rates),
)


def _group_check(layout: Layout, check: GroupCheck) -> list[Examiner]:
    return [
        next(make for applies, make in GROUP_METHODS if applies(question))(question)
        for question in questions(layout, check)
    ]


EXAMINERS: Mapping[str, Callable[[Layout, Any], list[Examiner]]] = {
    **dict.fromkeys(KINDS, _group_check),
    "noncomparative": _noncomparative,
    "individual": _individual,
    "gradient_flow": _gradient_flow,
}


def examiners(layout: Layout, check: Check) -> list[Examiner]:
    """Those that answer one `require`. Refuses an option that one of them would not read."""
    if check.kind not in EXAMINERS:
        raise UsageError(f"{check.span}: `{check.kind}` cannot be checked on a table")
    found = EXAMINERS[check.kind](layout, check)
    for examiner in found:
        refuse_unread(check, options_in_use(layout.audit, check), examiner.options)
    return found
