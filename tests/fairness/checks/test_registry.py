from dataclasses import dataclass, fields, replace

import pytest

from ncfair.engine.loading import compile_module
from ncfair.errors import UsageError
from ncfair.fairness.checks.registry import EXAMINERS
from ncfair.fairness.plan import AuditPlan
from ncfair.ir.checks import GroupCheck
from ncfair.ir.signatures import CHECKS
from ncfair.report.glossary import topic


def test_every_examiner_has_a_signature_and_a_method_in_the_glossary():
    assert EXAMINERS.keys() <= CHECKS.keys()
    assert [kind for kind in CHECKS if not topic(kind).method] == []


def test_an_option_that_no_examiner_reads_is_refused():
    @dataclass(frozen=True, kw_only=True)
    class Extended(GroupCheck):
        unheard_of: int = 0

    module = compile_module(
        "input a: bool\ninput b: bool\nprotected a\n"
        "audit x {\n system = b\n require statistical_parity(delta = 0.1)\n}"
    )
    (audit,) = module.audits
    arguments = {each.name: getattr(audit.checks[0], each.name) for each in fields(GroupCheck)}
    AuditPlan(module, replace(audit, checks=(Extended(**arguments),)))
    with pytest.raises(UsageError, match="does not work with `unheard_of`"):
        AuditPlan(module, replace(audit, checks=(Extended(**arguments, unheard_of=1),)))
