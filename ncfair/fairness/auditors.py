"""Which auditors are fair: every auditor against every target, as findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ncfair.fairness.auditors_answers import Feedback, Mask, partition
from ncfair.fairness.auditors_flagged import flagged_rate
from ncfair.fairness.auditors_targets import (
    UNSETTLED,
    GroupTarget,
    IndividualTarget,
    Judgement,
    Standing,
)
from ncfair.findings import Cell, Finding, Heading, Measure, Status, Table
from ncfair.ir.checks import GroupCheck, IndividualCheck
from ncfair.ir.module import Audit, Module, Term
from ncfair.progress import report_progress
from ncfair.wording import counted, number

Target: TypeAlias = GroupTarget | IndividualTarget

_STANDINGS: tuple[Standing, ...] = ("biased", "fair", "undetermined")
_MOST_MEANINGS = 30
_AUDITOR, _VERDICT = Heading("auditor", "Auditor"), Heading("verdict", "Verdict")
_OPEN = (Heading("answers_needed", "Answers to settle it", "count"), Heading("remark", "Remark"))


class _Auditor(NamedTuple):
    name: str
    answers: int
    flags: int
    largest: float | None
    judgements: Sequence[Judgement]  # by target

    @property
    def standing(self) -> Standing:
        standings = {judgement.standing for judgement in self.judgements}
        return (
            "biased"
            if "biased" in standings
            else "fair"
            if standings == {"fair"}
            else "undetermined"
        )


def groupings(module: Module, check: GroupCheck) -> list[tuple[Term, ...]]:
    return [check.by] if check.by else [(protected.term,) for protected in module.protected]


def judge_auditors(
    module: Module, audit: Audit, feedback: Feedback, notes: Sequence[str]
) -> tuple[list[Finding], list[Measure]]:
    targets: list[Target] = []
    for check in audit.checks:
        if isinstance(check, GroupCheck):
            targets += (GroupTarget(audit, check, by, feedback) for by in groupings(module, check))
        elif isinstance(check, IndividualCheck):
            targets.append(IndividualTarget(module.graph, check, feedback))
    auditors = []
    for name, answers in zip(feedback.names, feedback.answers_by_auditor(), strict=True):
        readings = feedback.readings(answers)
        measured = feedback.outcomes is not None and len(answers)
        auditors.append(
            _Auditor(
                name,
                len(answers),
                int(feedback.flags[answers].sum()),
                readings[0].largest if measured else None,
                [target.judge(answers, readings) for target in targets],
            )
        )
        report_progress("Judging auditors", len(auditors) / len(feedback.names))
    trusted = np.array([auditor.standing != "biased" for auditor in auditors], bool)
    flagged = list(_flagged(module, audit, feedback, trusted[feedback.auditor]))
    findings = [
        _overall(audit, feedback, targets, auditors, notes),
        *(_against(audit, target, index, auditors) for index, target in enumerate(targets)),
        *(finding for finding, _ in flagged),
    ]
    return findings, [measure for _, measures in flagged for measure in measures]


def _status(counts: Mapping[Standing, int]) -> Status:
    if counts["biased"]:
        return "fail"
    return "pass" if counts["fair"] and not counts["undetermined"] else "inconclusive"


def _summary(counts: Mapping[Standing, int]) -> str:
    return (
        f"Of {counted(sum(counts.values()), 'auditor')}: {counts['fair']:,} fair, "
        f"{counts['biased']:,} biased and {counts['undetermined']:,} undetermined."
    )


def _label(target: Target) -> str:
    return target.check.kind + (f" by {target.by}" if target.by else "")


def _rounded(answers: int | None) -> int | None:
    """Up to two figures, since it is only about that many."""
    return answers and -(-answers // (unit := 10 ** max(0, len(str(answers)) - 2))) * unit


def _what_it_takes(auditor: _Auditor, targets: Sequence[Target]) -> tuple[int | None, str]:
    """One target beyond its limit settles `biased`; `fair` takes them all."""
    if auditor.standing != "undetermined":
        return None, ""
    open_ones = [
        (judgement, target)
        for judgement, target in zip(auditor.judgements, targets, strict=True)
        if judgement.standing == "undetermined"
    ]
    beyond = [
        judgement.answers_needed
        for judgement, target in open_ones
        if judgement.answers_needed and ((judgement.least or 0) > target.limit) != target.is_ratio
    ]
    if beyond:
        return _rounded(min(beyond)), ""
    if remark := next((judgement.remark for judgement, _ in open_ones if judgement.remark), ""):
        return None, remark
    return _rounded(max(judgement.answers_needed or 0 for judgement, _ in open_ones)), ""


def _overall(
    audit: Audit,
    feedback: Feedback,
    targets: Sequence[Target],
    auditors: Sequence[_Auditor],
    notes: Sequence[str],
) -> Finding:
    counts = Counter(auditor.standing for auditor in auditors)
    rows = [
        (
            auditor.name,
            auditor.answers,
            auditor.flags,
            auditor.largest,
            auditor.standing,
            all(judgement.certified for judgement in auditor.judgements),
            *_what_it_takes(auditor, targets),
        )
        for auditor in sorted(auditors, key=lambda auditor: _STANDINGS.index(auditor.standing))
    ]
    columns = (
        _AUDITOR,
        Heading("answers", "Answers", "count"),
        Heading("flags", "Flags", "count"),
        Heading("largest_distance", "Largest distance", "number"),
        _VERDICT,
        Heading("certified", "Certified"),
        *_OPEN,
    )
    return Finding(
        kind="auditors",
        subject=audit.name,
        status=_status(counts),
        message=f"{_summary(counts)} Fair means within every target; biased, beyond any one.",
        rows=len(feedback.auditor),
        notes=(*notes, _how_read(audit, feedback)),
        tables=(
            *_meanings(audit, feedback),
            Table(name="auditors", title="Auditors", columns=columns, rows=tuple(rows), whole=True),
        ),
        figures={standing: counts[standing] for standing in _STANDINGS}
        | {"flags": int(feedback.flags.sum())},
        **audit.span.place,
    )


def _how_read(audit: Audit, feedback: Feedback) -> str:
    system = f"`{audit.system.text}`"
    epsilon = feedback.epsilon and number(feedback.epsilon, feedback.epsilon)
    if feedback.outcomes is not None:
        flag = f"is {epsilon} or more from" if epsilon else "differs from"
        return f"An outcome is the auditor’s own value for {system}, and a flag one that {flag} it."
    if feedback.scale.levels is not None and len(feedback.scale.levels) == 2:
        return f"{system} has two values, so a flag means that the auditor would give the other."
    if epsilon:
        return f"A flag means an outcome {epsilon} or more from {system}, so each gap is a span."
    return "The auditors’ ε is not known, so each verdict holds for every ε that fits their flags."


def _meanings(audit: Audit, feedback: Feedback) -> Iterator[Table]:
    if feedback.outcomes is None:
        return
    scale = feedback.scale
    values, counts = np.unique(feedback.outcomes, return_counts=True)
    rows: list[tuple[Cell, ...]] = []
    for value, count in zip(values[:_MOST_MEANINGS], counts.tolist(), strict=False):
        written = meant = scale.spell(float(value))
        if meant in ("true", "false"):
            written = "1, true or yes" if value else "0, false or no"
        favorable = bool(scale.is_favorable(np.asarray(value))) if scale.favorable else None
        rows.append((written, f"{audit.system.text} is {meant}", favorable, count))
    yield Table(
        name="outcomes",
        title="What each outcome was taken to mean",
        columns=(
            Heading("outcome", "Outcome"),
            Heading("meaning", "Taken as", "code"),
            Heading("favorable", "Favorable"),
            Heading("answers", "Answers", "count"),
        ),
        rows=tuple(rows),
        omitted=len(values) - len(rows),
    )


def _against(audit: Audit, target: Target, index: int, auditors: Sequence[_Auditor]) -> Finding:
    judged = [(auditor.name, auditor.judgements[index]) for auditor in auditors]
    counts = Counter(judgement.standing for _, judgement in judged)
    limit, word = float(target.limit), "ratio" if target.is_ratio else "gap"
    figures = [x.least if target.is_ratio else x.most for _, x in judged]
    within = sum(
        figure is not None and (limit - figure if target.is_ratio else figure - limit) <= 1e-12
        for figure in figures
    )
    certified = sum(judgement.certified for _, judgement in judged)
    corollary = "Corollary 2" if isinstance(target, GroupTarget) else "Corollary 1"
    notes = [f"{corollary} certifies {certified:,} of them on the people they saw."]
    if isinstance(target, IndividualTarget):
        notes.append("A largest gap has no interval: these verdicts are about the people they saw.")
    elif target.check.kind in ("impact_ratio", "equalized_odds"):
        notes.clear()
    if within > counts["fair"]:
        notes.append(f"Taken at face value, the answers of {within:,} would be within the limit.")
    if stuck := sum(judgement.remark == UNSETTLED for _, judgement in judged):
        notes.append(f"For {stuck:,}, their flags fit both sides of the limit: {UNSETTLED}.")
    ranked = sorted(judged, key=lambda pair: (pair[1].least is None, -(pair[1].least or 0)))
    table = Table(
        name="gaps",
        title=f"Each auditor’s {word}",
        columns=(
            Heading("group", "Auditor"),
            Heading("value", word.title(), "number"),
            Heading("at_most", "At most", "number"),
            Heading("low", "Low", "number"),
            Heading("high", "High", "number"),
            _VERDICT,
            Heading("certified", corollary),
            *_OPEN,
        ),
        rows=tuple(
            (name, *x[1:5], x.standing, x.certified, _rounded(x.answers_needed), x.remark)
            for name, x in ranked
        ),
        picture="intervals",
        band=(limit, 1) if target.is_ratio else (0, limit),
        whole=True,
    )
    bound = "at least" if target.is_ratio else "at most"
    return Finding(
        kind="auditors",
        subject=audit.name,
        status=_status(counts),
        message=f"The target is `{target.check.kind}`, with a {word} of {bound} "
        f"{number(target.limit, target.limit)}. {_summary(counts)}",
        by=target.by,
        limit=limit,
        notes=tuple(notes),
        tables=(table,),
        figures={
            "target": _label(target),
            "within_at_face_value": within,
            "certified": certified,
            **{standing: counts[standing] for standing in _STANDINGS},
        },
        **target.check.span.place,
    )


def _flagged(
    module: Module, audit: Audit, feedback: Feedback, trusted: Mask
) -> Iterator[tuple[Finding, list[Measure]]]:
    checks = [check for check in audit.checks if isinstance(check, GroupCheck)]
    attributes = [(x.term,) for x in module.protected] + [x.by for x in checks if x.by]
    judged = ~np.isnan(feedback.benchmark)
    panels = {
        "flagged_rate": ("All auditors", judged),
        "flagged_rate_without_biased": ("Without the biased", judged & trusted),
    }
    for by, terms in {
        " × ".join(term.text for term in terms): terms for terms in attributes
    }.items():
        groups = partition(feedback.people, terms)
        rows, measures = [], []
        for measure, (panel, chosen) in panels.items():
            for code, group in enumerate(groups.names):
                inside = chosen & (groups.codes[feedback.person] == code)
                flags, answers, value, low, high = rate = flagged_rate(
                    feedback.flags[inside], feedback.auditor[inside], feedback.person[inside]
                )
                rows.append((panel, group, *rate))
                measures.append(
                    Measure(
                        audit=audit.name,
                        subject="system",
                        measure=measure,
                        by=by,
                        group=group,
                        value=value,
                        low=low,
                        high=high,
                        count=flags,
                        rows=answers,
                        reason=None if answers else "there are no answers about this group",
                    )
                )
        columns = (
            Heading("panel", "Among"),
            Heading("group", by),
            Heading("flags", "Flags", "count"),
            Heading("answers", "Answers", "count"),
            Heading("value", "Flagged", "share"),
            Heading("low", "Low", "share"),
            Heading("high", "High", "share"),
        )
        title = f"Flagged rate by {by}, with 95% intervals"
        finding = Finding(
            kind="flagged_rate",
            subject=audit.name,
            status="info",
            message="How often the auditors flag the system. The intervals allow for answers by "
            "the same auditor, and about the same person, being alike.",
            by=by,
            rows=int(judged.sum()),
            tables=(
                Table(
                    name="flagged",
                    title=title,
                    columns=columns,
                    rows=tuple(rows),
                    picture="intervals",
                ),
            ),
            **audit.span.place,
        )
        yield finding, measures
