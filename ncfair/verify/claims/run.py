"""Every `prove` statement of a module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ncfair.findings import Finding
from ncfair.ir.module import Module
from ncfair.progress import report_progress
from ncfair.verify.claims.kinds import Precisions, prove, terms_of
from ncfair.verify.claims.transfer import transfers
from ncfair.verify.solver.solver import Solver

if TYPE_CHECKING:
    from ncfair.verify.models.search.search import TableRows


def check_claims(
    module: Module,
    *,
    budget: float = 1,
    precisions: Precisions | None = None,
    rows: TableRows | None = None,
) -> list[Finding]:
    """A finding for each claim, in order, and then what follows from them together."""
    findings: list[Finding] = []
    with Solver(module, budget=budget) as solver:
        for claim in module.claims:
            report_progress("Proving", len(findings) / len(module.claims))
            if solver.reads_model(*(term.node for term in terms_of(claim))):
                from ncfair.verify.claims.on_models import check_model_claim

                finding = check_model_claim(
                    module, claim, budget=budget, precisions=precisions, rows=rows
                )
            else:
                finding = prove(solver, claim, precisions)
            findings.append(finding)
    return [*findings, *transfers(list(zip(module.claims, findings, strict=True)))]
