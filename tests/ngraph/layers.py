"""Small programs built straight in the ngraph dialect, and OpenVINO's reading of their files."""

import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino
from xdsl.dialects import func
from xdsl.ir import Block, Region

from pycomp.dialects import ngraph
from pycomp.dialects.core import FLOAT32, Emit, program, tensor
from pycomp.dialects.core.verify import verify

CORE = openvino.Core()
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}


class Graph(Emit):
    """Call it with ops; `input`, `const` and `floats` make their operands."""

    constant_op = ngraph.Const

    def __init__(self):
        self.block = Block([func.ReturnOp()])
        super().__init__(self.block.last_op)

    def input(self, *sizes, dtype=FLOAT32):
        return self.block.insert_arg(tensor(dtype, sizes), len(self.block.args))

    def const(self, values):
        return self.constant(np.asarray(values))

    def floats(self, values):
        return self.constant(values, FLOAT32)

    def region(self, results):
        self.block.erase_op(self.anchor)
        self.block.add_op(ngraph.Result(results))
        return Region(self.block)

    def module(self, results, inputs=None, outputs=None):
        self.anchor.operands = results
        inputs = inputs or [f"x{i}" for i in range(len(self.block.args))]
        outputs = outputs or [f"y{i}" for i in range(len(results))]
        return program.make_program(self.block, inputs, outputs)


@dataclass
class Folder:
    path: Path
    stem: str = "model"

    def open(self, suffix):
        return (self.path / f"{self.stem}{suffix}").open("w+b")

    def note(self, text):
        pass


def write(module, folder):
    """Verify and write a program. Gives its interface."""
    verify(module)
    ngraph.OpenVINO().verify(module)
    return ngraph.OpenVINO().write(module, Folder(folder))


def run(folder, *inputs):
    compiled = CORE.compile_model(folder / "model.xml", "CPU", EXACT)
    results = compiled(list(inputs))
    return [results[port] for port in compiled.outputs]


def layer_types(path):
    return [layer.get("type") for layer in ET.parse(path).iter("layer")]


def disagreements(path):
    """The ports whose type or shape OpenVINO infers otherwise than the file declares."""
    declared = {layer.get("name"): layer for layer in ET.parse(path).find("layers")}
    found = []
    for op in CORE.read_model(path).get_ordered_ops():
        ports = declared[op.get_friendly_name()].findall("output/port")
        for index, port in enumerate(ports):
            sizes = [int(dim.text) for dim in port]
            ours = _ELEMENTS[port.get("precision")], openvino.PartialShape(sizes)
            theirs = op.get_output_element_type(index), op.get_output_partial_shape(index)
            agree = ours[1].compatible(theirs[1]) and theirs[1].rank.is_static
            if ours[0] != theirs[0].get_type_name() or not agree:
                found.append(f"{op.get_friendly_name()}: declared {ours}, inferred {theirs}")
    return found


_ELEMENTS = {precision: element for element, precision in ngraph.ELEMENT_TYPES.values()}
