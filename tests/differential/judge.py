"""Comparing what pycomp makes of a graph with onnxruntime, and shrinking a graph that fails."""

from dataclasses import replace

from pycomp import CompileError
from pycomp.dialects.core import program
from tests import support
from tests.differential.graph import Graph, is_ordinary
from tests.ngraph.in_turn import run_in_turn

TOLERANCE = 2e-4
REFUSED = "refused"


def verdict(graph: Graph, target: str) -> str | None:
    """None if the results are right, REFUSED for an honest refusal, and else what went wrong."""
    try:
        for outputs, expected in _results(graph, target):
            support.assert_close(outputs, expected, TOLERANCE)
    except CompileError as error:
        honest = all(each.code == "unsupported" for each in error.diagnostics)
        return REFUSED if honest else f"{error}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _results(graph: Graph, target: str):
    """What the target computes and what it should. Open sizes stay open."""
    model, feeds = graph.model(), graph.feeds()
    pipeline = "optimize" if target == "numpy" else f"onnx-to-{target}"
    module = support.compiled(model, pipeline)
    least = program.least_sizes(module)
    feeds = [(inputs, expected) for inputs, expected in feeds if reaches(graph, inputs, least)]
    for inputs, expected in feeds:
        yield support.run(module, inputs, target), expected
    if target == "ngraph" and len(feeds) > 1:  # from the smallest on, without loading it anew
        feeds.sort(key=lambda feed: sum(array.size for array in feed[0].values()))
        inputs, expected = zip(*feeds, strict=True)
        yield from zip(run_in_turn(module, inputs), expected, strict=True)


def reaches(graph: Graph, inputs: dict, least: dict[str, int]) -> bool:
    """A feed below the least sizes that a program states is an honest gap."""
    return all(
        size >= least.get(dim, 0)
        for name, array in inputs.items()
        for dim, size in zip(graph.dims(name), array.shape, strict=True)
    )


def shrink(graph: Graph, target: str) -> Graph:
    """Drop outputs and nodes one by one, as long as the graph goes on failing."""

    def fails(smaller: Graph) -> bool:
        ports = [*smaller.inputs(), *smaller.outputs]
        fair = all(is_ordinary(array) for name in ports for array in smaller.arrays[name])
        return bool(smaller.outputs) and fair and verdict(smaller, target) not in (None, REFUSED)

    graph = next(filter(fails, (_leading_to(graph, [name]) for name in graph.outputs)), graph)
    for node in graph.nodes[::-1]:
        nodes = [each for each in graph.nodes if each is not node]
        read = {name for each in nodes for name in each.input}
        made = [name for each in nodes for name in each.output]
        outputs = [name for name in made if name in graph.outputs or name not in read]
        if fails(smaller := replace(graph, nodes=nodes, outputs=outputs)):
            graph = smaller
    for name in graph.outputs:
        if fails(smaller := _leading_to(graph, [each for each in graph.outputs if each != name])):
            graph = smaller
    return graph


def _leading_to(graph: Graph, outputs: list[str]) -> Graph:
    needed, nodes = set(outputs), []
    for node in graph.nodes[::-1]:
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.insert(0, node)
    return replace(graph, nodes=nodes, outputs=outputs)
