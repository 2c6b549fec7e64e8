"""What is suspect in a rule file itself, whatever the table."""

from __future__ import annotations

from collections.abc import Iterator

from ncfair.ir.checks import IgnoresCheck, IgnoresClaim
from ncfair.ir.module import Input, Module
from ncfair.ir.nodes import Op
from ncfair.ir.types import Kind, Type
from ncfair.wording import some_of


def logit_warnings(module: Module) -> Iterator[str]:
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


def dummy_warnings(module: Module) -> Iterator[str]:
    """`ignores(risk, sex)` is true, and says nothing, of a model that reads `sex_F`.

    So it is where a used file has the same values under another name.
    """
    graph = module.graph
    for asked in (*module.claims, *(check for audit in module.audits for check in audit.checks)):
        if isinstance(asked, IgnoresClaim | IgnoresCheck):
            varied = graph.inputs_of(term.node for term in asked.attributes)
            starts = tuple(f"{module.inputs[x].name.lower()}_" for x in varied)
            read = [module.inputs[x] for x in graph.inputs_of([asked.value.node])]
            unread = [module.inputs[x] for x in varied if module.inputs[x] not in read]
            names = [
                f"`{x.name}`"
                for x in read
                if x.node not in (module.inputs[at].node for at in varied)
                and (
                    (x.name.lower().startswith(starts) and _is_flag(x.type))
                    or any(_is_renamed(x, other) for other in unread)
                )
            ]
            if names:
                yield (
                    f"{asked.span}: `{asked.value.text}` reads {some_of(names)}, which `ignores` "
                    "holds still. If those stand for the attribute, name them in it too."
                )


def _is_renamed(input: Input, other: Input) -> bool:
    is_elsewhere = input.span.source.path != other.span.source.path
    return is_elsewhere and bool(input.type.labels) and {*input.type.labels} == {*other.type.labels}


def _is_flag(type: Type) -> bool:
    return type.kind is Kind.BOOL or (type.is_number and type.high in (None, 1))


def file_warnings(module: Module) -> list[str]:
    own = (warning for model in module.graph.models for warning in getattr(model, "warnings", ()))
    return list(dict.fromkeys([*logit_warnings(module), *dummy_warnings(module), *own]))
