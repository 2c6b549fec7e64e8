"""Proofs and audits together, with one pass over the table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from ncfair.data.collect import Pieces
from ncfair.data.options import ReadOptions
from ncfair.engine.check.flagged import FlaggedLister, flagged_frame
from ncfair.errors import DataError, UsageError
from ncfair.fairness.plan import AuditPlan
from ncfair.findings import DataSummary
from ncfair.ir.checks import IndividualClaim
from ncfair.ir.module import Audit, Metric, Module
from ncfair.ir.nodes import Op
from ncfair.report.report import Report
from ncfair.scan.counters import ColumnCollector, ConditionCounter, Counter, Validator
from ncfair.scan.run import is_dask_frame, scan
from ncfair.verify.claims.kinds import Precisions
from ncfair.verify.claims.run import check_claims
from ncfair.verify.rules.run import check_rules


def check_table(
    module: Module,
    data: Any,
    options: ReadOptions,
    *,
    audits: Sequence[Audit],
    budget: float = 1,
    flagged_path: str | None = None,
    scheduler: str | None = None,
) -> Report:
    """The findings are those of the rule checks, then the claims, then the audits."""
    rule_checks = check_rules(module, budget=budget)
    extended, plans = rule_checks.module, []
    for audit in audits:
        plans.append(AuditPlan(extended, audit))
        extended = plans[-1].module
    claimed = (claim.metric for claim in module.claims if isinstance(claim, IndividualClaim))
    metrics = [metric for metric in claimed if metric.kind == "mahalanobis"]
    collectors = [ColumnCollector(term.node for term in metric.terms) for metric in metrics]
    # What is proved of a rule holds only for people within its inputs' types.
    read_by_rules = module.graph.inputs_of(rule.node for rule in module.rules if not rule.aliased)
    validator = Validator(module.inputs[index] for index in read_by_rules)
    counters: list[Counter] = [validator, ConditionCounter(rule_checks.nodes), *plans, *collectors]
    lister = FlaggedLister(plans)
    if flagged_path is not None and not lister.nodes:
        raise UsageError(
            "there is nobody to flag\n"
            "help: --flagged lists those whom an audit's `require noncomparative(…)` flags"
        )
    is_path = isinstance(data, str | os.PathLike)
    read_again = os.path.isfile(data) or os.path.isdir(data) if is_path else is_dask_frame(data)
    listings: list[Any] = []
    with ExitStack() as outputs:
        take_listing: Callable[[Any], object] | None = None
        if flagged_path is not None:
            from ncfair.data.writers.files import write_table

            inputs = [*(source.path for source in module.sources), data if is_path else None]
            writer = outputs.enter_context(write_table(flagged_path, inputs))
            take_listing = lambda listing: writer.write(writer.encode(listing))  # noqa: E731
        elif lister.nodes and not is_path and not read_again:
            # The caller may change a frame before asking for the list.
            take_listing = listings.append
        listing = None if take_listing is None else (lister, take_listing)
        result = scan(extended, data, options, counters, listing=listing, scheduler=scheduler)
        _, counts, *tallies = result.tallies
        audited = [plan.conclude(tally) for plan, tally in zip(plans, tallies, strict=False)]
        precisions = _precisions(module, metrics, tallies[len(plans) :])
        claims = check_claims(module, budget=budget, precisions=precisions)
    flagged = None
    if listings:
        flagged = partial(flagged_frame, listings)
    elif lister.nodes and read_again:
        source = os.path.abspath(data) if is_path else data
        flagged = partial(_list_again, extended, source, options, counters, lister, result.summary)
    return Report(
        checks=[
            *rule_checks.findings(counts.by_node),
            *claims,
            *(finding for audit in audited for finding in audit.findings),
        ],
        measures=[measure for audit in audited for measure in audit.measures],
        sources=module.sources,
        data=result.summary,
        audits=[audit.summary for audit in audited],
        warnings=dict.fromkeys(
            [*result.warnings, *_logit_warnings(module), *(w for a in audited for w in a.warnings)]
        ),
        flagged=flagged,
    )


def _logit_warnings(module: Module) -> Iterator[str]:
    """A network with one bare output looks like a regressor, unless it is used as a probability."""
    graph = module.graph
    for node in graph.nodes if graph.models else ():
        if node.op not in (Op.LT, Op.LE):
            continue
        for call, level in (node.args, node.args[::-1]):
            is_share = graph[level].op is Op.CONST and 0 < (graph[level].value or 0) < 1
            model = graph.models[graph[call].value] if graph[call].op is Op.MODEL else None
            if is_share and getattr(model, "may_be_logit", False):
                names = (f"`{name}`" for name, term in module.values.items() if term.node == call)
                yield (
                    f"{next(names, 'A model')} is compared like a probability, but its network "
                    "ends in no sigmoid. If its output is a logit, write `outcome = 1`."
                )


def _precisions(module: Module, metrics: list[Metric], columns: list[Pieces]) -> Precisions:
    if not metrics:
        return {}
    from ncfair.fairness.checks.individual.points import precision

    found = (precision(module.graph, m, c.join()) for m, c in zip(metrics, columns, strict=True))
    return {m: matrix for m, matrix in zip(metrics, found, strict=True) if matrix is not None}


def _list_again(
    module: Module,
    data: Any,
    options: ReadOptions,
    counters: list[Counter],
    lister: FlaggedLister,
    audited: DataSummary,
) -> Any:
    """A file's list is made on request, so that an audit's memory does not grow with it."""
    listings: list[Any] = []
    # The same counters read the same columns, so the same rows are invalid.
    again = scan(module, data, options, counters, listing=(lister, listings.append)).summary
    if replace(again, path=audited.path) != audited:
        raise DataError(
            f"{audited.path or 'the table'} has changed since it was audited\n"
            "help: run `check` again"
        )
    return flagged_frame(listings)
