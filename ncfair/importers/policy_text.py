"""Decision tables as the text of a rule file."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ncfair.data.cells.cell import fold, tidy
from ncfair.errors import DataError
from ncfair.importers.decisions import (
    Bound,
    DecisionTable,
    Expression,
    Formula,
    Output,
    Policy,
    Test,
    Variable,
)
from ncfair.importers.spelling import comment, label_set, literal
from ncfair.ir.types import Kind
from ncfair.syntax.formatter import clause_lines, format_source
from ncfair.syntax.source import Source

_MIRRORED = {">": "<", ">=": "<="}
# Past this many clauses the claim would take the solver long.
_MOST_CLAIMED = 300
# Stands in for a rule's clauses, which may be too many to parse just to format them.
_CLAUSES = "otherwise -> 0"


def policy_text(policy: Policy, source: str, *, partial: Collection[str] = ()) -> str:
    """Formatted. `partial` are the rules that decide everyone who has no blank."""
    sections = [
        [*comment(f"Imported from {source}."), *(x for y in policy.remarks for x in comment(y))],
        [_declaration(each) for each in policy.inputs],
        [x for each in policy.inputs for x in _restriction(each)],
    ]
    bodies: list[list[list[str]]] = []
    for decision in policy.decisions:
        if isinstance(decision, Formula):
            sections.append([f"let {decision.variable.name} = {decision.expression.text}"])
        else:
            sections += (
                list(_rule(decision, at, output.variable.name in partial, bodies))
                for at, output in enumerate(decision.outputs)
            )
    outline = "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
    first, *rest = format_source(Source("", outline)).split(f"\n  {_CLAUSES}\n")
    filled = ("\n".join(["", *clause_lines(x), y]) for x, y in zip(bodies, rest, strict=True))
    return first + "".join(filled)


def _labels_type(labels: Sequence[str]) -> str:
    """A set cannot hold a blank, or two values that a table's cell could not tell apart."""
    distinct = list(dict.fromkeys(labels))
    is_plain = all(x and x == tidy(x) for x in distinct) and len({*map(fold, distinct)}) == len(
        distinct
    )
    return label_set(distinct) if distinct and is_plain else "text"


def _type(variable: Variable) -> str:
    kind, allowed = variable.kind or Kind.TEXT, variable.allowed
    name = kind.value + (f"({literal(variable.unit)})" if variable.unit else "")
    if allowed is None or allowed.is_negated or kind is Kind.BOOL:
        return name
    if kind is Kind.TEXT:
        return _labels_type([str(each.constant) for each in allowed.operands])
    ends = []
    for signs, extreme in (((">", ">=", "=="), min), (("<", "<=", "=="), max)):
        own = [[x for sign, x in bounds if sign in signs] for bounds in allowed.alternatives]
        found = [each[0] for each in own if each]
        is_bounded = found and len(found) == len(own)
        ends.append(extreme(found, key=lambda x: x.constant).text if is_bounded else "")  # type: ignore[arg-type,return-value]
    return f"{name} in {ends[0]}..{ends[1]}" if any(ends) else name


def _declaration(variable: Variable) -> str:
    column = "" if variable.column == variable.name else f" from {literal(variable.column or '')}"
    return f"input {variable.name}: {'optional ' * variable.optional}{_type(variable)}{column}"


def _restriction(variable: Variable) -> list[str]:
    """Allowed values that a type cannot state."""
    allowed = variable.allowed
    if allowed is None or variable.kind is Kind.BOOL:
        return []
    signs = {sign for bounds in allowed.alternatives for sign, _ in bounds}
    is_range = len(allowed.alternatives) <= 1 and not signs & {"<", ">"}
    if not allowed.is_negated and (is_range or variable.kind is Kind.TEXT):
        return []
    core = _core(variable.name, allowed)
    return [f"keep {f'missing({variable.name}) or ' * variable.optional}{core}"]


def _comparison(subject: str, bounds: Sequence[Bound]) -> str:
    if len(bounds) == 1:
        return f"{subject} {bounds[0][0]} {bounds[0][1].text}"
    (above, low), (below, high) = bounds
    if (above, below) == (">=", "<=") and None not in (low.constant, high.constant):
        return f"{subject} in {low.text}..{high.text}"
    return f"{low.text} {_MIRRORED[above]} {subject} {below} {high.text}"


def _core(subject: str, test: Test) -> str:
    """The test of a value that is there."""
    values, is_negated = test.operands, test.is_negated
    if test.is_list and all(each.constant is not None for each in values):
        if len(values) > 1 and not isinstance(values[0].constant, bool):
            members = ", ".join(dict.fromkeys(each.text for each in values))
            return f"{subject} {'not ' * is_negated}in {{{members}}}"
        if len(values) == 1 and isinstance(values[0].constant, bool):
            return subject if values[0].constant != is_negated else f"not {subject}"
        if len(values) == 1:
            return f"{subject} {'!=' if is_negated else '=='} {values[0].text}"
    either = " or ".join(_comparison(subject, bounds) for bounds in test.alternatives)
    return (
        f"not ({either})" if is_negated else f"({either})" if len(test.alternatives) > 1 else either
    )


def _condition(subject: Expression, test: Test, is_guarded: bool) -> str:
    """In DMN a test of a missing value fails, but for `null`, and for `not` of plain values.

    With `is_guarded` it is then false, where the language would leave it unknown.
    """
    missing = f"missing({subject.text})"
    if not test.alternatives:
        return f"not {missing}" if test.is_negated else missing
    core = _core(subject.text, test)
    guards = [f"not missing({x.text})" for x in test.operands if x.may_be_missing] * is_guarded
    takes_missing = test.is_list and not test.with_null if test.is_negated else test.with_null
    if subject.may_be_missing and takes_missing:
        return f"({missing} or {' and '.join([*guards, core])})"
    return " and ".join(
        [*[f"not {missing}"] * (is_guarded and subject.may_be_missing), *guards, core]
    )


def _result_type(output: Output, results: Sequence[Expression]) -> str:
    variable = output.variable
    if variable.kind is Kind.TEXT and variable.allowed is None:
        is_listed = all(each.constant is not None for each in results)
        return _labels_type([str(each.constant) for each in results]) if is_listed else "text"
    return (
        _type(variable)
        if all(x.constant is not None for x in results) or variable.kind is not Kind.TEXT
        else "text"
    )


def _rule(
    table: DecisionTable, at: int, is_blank_undecided: bool, bodies: list[list[list[str]]]
) -> Iterator[str]:
    """Its clauses go to `bodies`, and a stand-in takes their place."""
    output = table.outputs[at]
    rows, default, note = list(table.rows), output.default, ""
    if table.hit == "first" and rows and not any(rows[-1].tests):
        last = rows.pop()
        default, note = last.results[at], last.note
    has_blanks = any(row.results[at] is None for row in table.rows) and table.hit != "sum"
    if has_blanks and table.hit == "unique" and default:
        raise DataError(f"`{table.title}` has both a default and a row with no result for it")
    is_guarded = table.hit != "unique" or default is not None
    conditions: dict[tuple[int, Test], str] = {}
    clauses, exceptions = [], list[str]()
    for row in rows:
        parts = []
        for place, test in enumerate(row.tests):
            if test is not None:
                if (place, test) not in conditions:
                    conditions[place, test] = _condition(table.subjects[place], test, is_guarded)
                parts.append(conditions[place, test])
        if (result := row.results[at]) is not None:
            clauses.append(
                [f"when {_all_of([*parts, *exceptions])}", f"-> {result.text}", *_because(row.note)]
            )
        elif table.hit == "first":
            exceptions.append(f"not ({_all_of(parts)})")
    if default is not None:
        start = f"when {_all_of(exceptions)}" if exceptions else "otherwise"
        clauses.append([start, f"-> {default.text}", *_because(note)])
    results = [x for x in (*(row.results[at] for row in table.rows), default) if x]
    for remark in table.remarks:
        yield from comment(remark)
    if is_blank_undecided:
        yield from comment("It is `partial` only because a blank can leave someone undecided.")
    modifiers = {"unique": "", "first": "ordered ", "sum": "sum "}[table.hit]
    modifiers += "partial " * (has_blanks or is_blank_undecided)
    name = output.variable.name
    title = f" {literal(table.title)}" if table.title and table.title != name else ""
    yield f"{modifiers}rule {name}: {_result_type(output, results)}{title} {{"
    bodies.append(clauses)
    yield _CLAUSES
    yield "}"
    if is_blank_undecided and len(clauses) <= _MOST_CLAIMED:
        blanks = (f"missing({x.text})" for x in table.subjects if x.may_be_missing)
        yield f"\nprove {' or '.join(dict.fromkeys([*blanks, f'not missing({name})']))}"


def _all_of(parts: Sequence[str]) -> str:
    return " and ".join(parts) or "true"


def _because(note: str) -> list[str]:
    return [f"because {literal(' '.join(note.split()))}"] if note.strip() else []
