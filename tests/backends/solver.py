"""Holds z3 against the interpreter, on every node of a program."""

from ncfair.ir.interpreter import Interpreter
from ncfair.verify.solver.solver import Solver


def assert_agreement(module, people):
    """With the inputs fixed, there is a solution, and none in which a node has another value."""
    graph = module.graph
    nodes = range(len(graph.nodes))
    interpret = Interpreter(graph, nodes)
    with Solver(module) as solver, solver.posing([], nodes) as (session, encoder):
        for person in people:
            values = interpret(person)
            agree = {n: encoder.equals(encoder[n], values[n], graph.type(n)) for n in nodes}
            with session.scope(*(agree[input.node] for input in module.inputs)):
                assert session.check() is True
                wrong = [graph[n] for n in nodes if not session.holds(agree[n])]
                assert not wrong, person
                assert session.check(session.negate(session.all_of(*agree.values()))) is False
