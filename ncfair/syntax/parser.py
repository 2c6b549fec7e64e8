"""Tokens to a tree, by the grammar's LALR tables. Nothing here recurses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from ncfair.errors import RuleError
from ncfair.syntax.diagnostics import Diagnostic
from ncfair.syntax.grammar import END, tables
from ncfair.syntax.lexer import tokens
from ncfair.syntax.source import Source, Span
from ncfair.syntax.syntax_errors import explain_unexpected
from ncfair.syntax.tree import Tree

MAX_NESTING = 200
MAX_CLAUSES = 100_000

_OPENERS = frozenset({'"("', '"{"', '"if"', '"not"', '"-"'})
_INLINE = ""


def parse(source: Source) -> Tree:
    """The file's `start` tree. Raises RuleError at the first syntax error."""
    _refuse_too_many_clauses(source)
    _, _, actions, productions, start, accept = tables()
    new = tuple.__new__
    state, states = start, [start]
    trees: list[Tree] = []
    previous = None
    for token in tokens(source):
        kind = token[0]
        while True:
            action = actions[state].get(kind)
            if action is None:
                if state == accept and kind == END:
                    return trees[0]
                raise RuleError([explain_unexpected(token, previous, trees, _viable(states))])
            if action >= 0:
                break
            symbol, length, made, collapses = productions[~action]
            if collapses:
                state = states[-1] = actions[states[-2]][symbol]
                continue
            if length:
                parts = trees[-length:]
                del trees[-length:], states[-length:]
                # Lists are left-recursive, so growing the first part keeps long ones linear.
                first = parts[0]
                children = first[4] if first[0] is _INLINE else [first]
                assert type(children) is list
                for part in parts[1:]:
                    if part[0] is _INLINE:
                        children += part[4]
                    else:
                        children.append(part)
                trees.append(new(Tree, (made or _INLINE, source, first[2], parts[-1][3], children)))
            else:
                trees.append(Tree(symbol, source, 0, 0))
            state = actions[states[-1]][symbol]
            states.append(state)
        state = action
        states.append(state)
        trees.append(token)
        previous = token
        if len(trees) > MAX_NESTING and kind in _OPENERS:
            _refuse_deep_nesting(trees)
    raise AssertionError("the last token is END")


def _viable(states: Sequence[int]) -> list[str]:
    """The tokens that could come next. LALR lookaheads alone would list too many."""
    grammar = tables()
    viable = []
    for kind in (*grammar.patterns, *grammar.literals.values()):
        stack = list(states)
        while (action := grammar.actions[stack[-1]].get(kind)) is not None and action < 0:
            production = grammar.productions[~action]
            del stack[len(stack) - production.length :]
            stack.append(grammar.actions[stack[-1]][production.symbol])
        if action is not None:
            viable.append(kind)
    return viable


def _refuse_deep_nesting(trees: Sequence[Tree]) -> None:
    brackets = prefixes = 0
    for before, tree in pairwise(trees):
        after_sign = before.kind.startswith('"')
        if tree.kind == '"("' or (tree.kind == '"{"' and after_sign):
            brackets += 1
        elif tree.kind in _OPENERS and after_sign:
            prefixes += 1
    if max(brackets, prefixes) > MAX_NESTING:
        message = f"this is nested more than {MAX_NESTING} deep, which is the limit"
        raise RuleError([Diagnostic(message, trees[-1].span, "name the inner parts with `let`")])


def _refuse_too_many_clauses(source: Source) -> None:
    if source.text.count("when") <= MAX_CLAUSES:
        return
    words = re.finditer(r'"(?:[^"\\\n]|\\.)*+"|#.*|\b(when)\b', source.text)
    clauses = [word.span() for word in words if word[1]]
    if len(clauses) > MAX_CLAUSES:
        span = Span(source, *clauses[MAX_CLAUSES])
        message = f"this file has {len(clauses):,} clauses, and the limit is {MAX_CLAUSES:,}"
        raise RuleError([Diagnostic(message, span)])
