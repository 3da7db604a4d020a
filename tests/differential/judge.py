"""Comparing what pycomp makes of a graph with onnxruntime, and shrinking a graph that fails."""

from dataclasses import replace

from pycomp import CompileError
from tests import support
from tests.differential.graph import Graph

TOLERANCE = 2e-4
REFUSED = "refused"


def verdict(graph: Graph, target: str) -> str | None:
    """None if the results are right, REFUSED for an honest refusal, and else what went wrong."""
    pipeline = "optimize" if target == "numpy" else None
    expected = [graph.arrays[name] for name in graph.outputs]
    try:
        support.assert_matches(
            graph.model(),
            target,
            graph.inputs(),
            pipeline=pipeline,
            expected=expected,
            tolerance=TOLERANCE,
        )
    except CompileError as error:
        honest = all(each.code == "unsupported" for each in error.diagnostics)
        return REFUSED if honest else f"{error}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def shrink(graph: Graph, target: str) -> Graph:
    """Drop nodes and outputs one by one, as long as the graph goes on failing."""
    for node in graph.nodes[::-1]:
        nodes = [each for each in graph.nodes if each is not node]
        read = {name for each in nodes for name in each.input}
        made = [name for each in nodes for name in each.output]
        outputs = [name for name in made if name in graph.outputs or name not in read]
        smaller = replace(graph, nodes=nodes, outputs=outputs)
        if nodes and verdict(smaller, target) not in (None, REFUSED):
            graph = smaller
    for name in graph.outputs:
        smaller = replace(graph, outputs=[each for each in graph.outputs if each != name])
        if smaller.outputs and verdict(smaller, target) not in (None, REFUSED):
            graph = smaller
    return graph
