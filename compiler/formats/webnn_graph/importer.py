"""From a webnn-graph to the `webnn` dialect."""

import base64
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import index
from typing import Any

from xdsl.dialects import builtin, func
from xdsl.ir import Block
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.webnn_graph.graph import TYPES, Call, Const, Descriptor, Graph
from pycomp.compiler.formats.webnn_graph.idioms import standard_call
from pycomp.compiler.formats.webnn_graph.weights import WeightsReader
from pycomp.dialects import webnn
from pycomp.dialects.core import INT64, Op, TensorData, Value, program, require, static_shape
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.fields import REQUIRED, Field
from pycomp.dialects.core.locations import location_of

_METHODS = {
    op.name.removeprefix("webnn."): op
    for op in webnn.DIALECT.operations
    if issubclass(op, webnn.WebNNOp)
}


def import_graph(graph: Graph, weights: WeightsReader) -> builtin.ModuleOp:
    importer = _Importer(graph, weights)
    for name, type in graph.inputs.items():
        with importer.at(name, "input"):
            block = importer.block
            importer.define(name, block.insert_arg(webnn.operand(*type), len(block.args)))
    for name, const in graph.consts.items():
        with importer.at(name, "constant"):
            importer.define(name, importer.constant(const))
    for call in graph.nodes:
        with importer.at(call.results[0], call.op or "alias"):
            results = importer.call(call)
            count = len(call.results)
            require(count == len(results), f"gives {len(results)} results, not {count}")
            for name, value in zip(call.results, results, strict=True):
                importer.define(name, value)
    if not graph.outputs:
        raise graph.error("", "the graph has no outputs")
    returned = []
    for port, name in graph.outputs.items():
        with importer.at(port, "output"):
            returned.append(importer.value(name))
    importer.block.add_op(func.ReturnOp(*returned))
    module = program.make_program(importer.block, list(graph.inputs), list(graph.outputs))
    module.attributes[program.TARGET] = builtin.StringAttr("webnn")
    if graph.name:
        module.attributes[program.NAME] = builtin.StringAttr(graph.name)
    return module


class _Importer:
    def __init__(self, graph: Graph, weights: WeightsReader) -> None:
        self.block = Block()
        self._graph = graph
        self._weights = weights
        self._values: dict[str, Value] = {}
        self._node = Node("", "")

    @contextmanager
    def at(self, name: str, what: str) -> Iterator[None]:
        self._node = Node(name, what)
        try:
            yield
        except VerifyException as error:
            raise self._graph.error(name, f"{what}: {error}") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            message = f"{what}: an argument is missing, or is of the wrong kind"
            raise self._graph.error(name, message) from None

    def define(self, name: str, value: Value) -> None:
        require(name not in self._values, f"{name} is defined twice")
        self._values[name] = value

    def value(self, name: str) -> Value:
        require(name in self._values, f"{name} is not defined above")
        return self._values[name]

    def constant(self, const: Const) -> Value:
        element, shape = const.type
        match const.init:
            case str(ref):
                return self._constant(self._weights.get(ref, const.type))
            case bytes(raw):
                data = TensorData(element, shape, raw)
                require(len(raw) == data.nbytes, f"needs {data.nbytes} bytes, not {len(raw)}")
                return self._constant(data)
        number, (low, high) = const.init, element.bounds
        fits = element.is_float or (low <= number <= high and number == int(number))
        require(fits, f"{number} is not a value of {element}")
        data = TensorData.of(float(number) if element.is_float else int(number), element)
        if math.prod(shape) == 1:
            return self._constant(data.reshape(shape))
        return self._add(webnn.Expand(self._constant(data), shape))[0]

    def call(self, call: Call) -> Sequence[Value]:
        operands = [self.value(name) for name in call.inputs]
        if call.op == "":
            return operands
        if call.op == "shape":
            return [self._constant(TensorData.of(static_shape(*operands), INT64))]
        if call.op == "constant":
            element, shape = TYPES[call.options["dataType"].lower()], call.options["shape"]
            raw = base64.b64decode(call.options["data"], validate=True)
            return [self.constant(Const(Descriptor(element, tuple(map(index, shape))), raw))]
        method, options = standard_call(call, operands)
        require(method in _METHODS, "WebNN has no such operator")
        kind = _METHODS[method]
        arguments = _positional(kind, operands)
        fields = {webnn.camel_case(name): field for name, field in kind.fields.items()}
        for key, given in options.items():
            require(key in fields, f"has no argument {key} (it has {', '.join(fields)})")
            require(fields[key].name not in arguments, f"{key} is given twice")
            arguments[fields[key].name] = self._argument(key, fields[key], given)
        for key, field in fields.items():
            require(field.default is not REQUIRED or field.name in arguments, f"needs {key}")
        return self._add(kind(**arguments))

    def _argument(self, key: str, field: Field, given: Any) -> Any:
        if field.role == "variadic":
            return [self.value(name) for name in given]
        if field.codec is None:
            return self.value(given)
        if field.name.endswith("data_type"):
            require(given.lower() in TYPES, f"{key} must be one of {', '.join(TYPES)}")
            return TYPES[given.lower()]
        value = tuple(given) if isinstance(given, list) else given
        if isinstance(value, float) and abs(value) == sys.float_info.max:
            value *= math.inf
        try:  # round-trip it: encoding alone would take "false" for true, and "12" for a list
            is_kept = field.codec.decode(field.codec.encode(value)) == value
        except (TypeError, ValueError, VerifyException):
            is_kept = False
        require(is_kept, f"{key} must be {field.codec.description}")
        return value

    def _constant(self, data: TensorData) -> Value:
        return self._add(webnn.Constant(value=data))[0]

    def _add(self, op: Op) -> Sequence[Value]:
        op.location = location_of(self._node)
        self.block.add_op(op)
        return op.results


def _positional(kind: type[Op], operands: Sequence[Value]) -> dict[str, Any]:
    """Optional operands may follow the required ones, though WebNN has them among the options."""
    fields = kind.operand_fields
    if operands and fields[0].role == "variadic":
        return {fields[0].name: operands}
    require(len(operands) <= len(fields), f"takes {len(fields)} operands at most")
    return {field.name: value for field, value in zip(fields, operands, strict=False)}
