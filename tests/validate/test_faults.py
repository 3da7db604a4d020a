import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

from pycomp.compiler.formats.onnx import reader
from pycomp.compiler.formats.onnx.validate import TOLERATED, structural_faults, validate
from pycomp.dialects.core import CompileError

PORTS = "(float[2] x) => (float[2] y)"


def parsed(body: str, ports: str = PORTS, after: str = "") -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    return onnx.parser.parse_model(f"{header} g {ports} {{ {body} }} {after}")


def faults(proto: onnx.ModelProto):
    return validate(reader.from_bytes(proto.SerializeToString()))


def branches(then: str, otherwise: str = "e = Neg(x)") -> onnx.ModelProto:
    node = f"""y = If(c) <then_branch = a () => (t) {{ {then} }},
                          else_branch = b () => (e) {{ {otherwise} }}>"""
    return parsed(f"early = Abs(x) {node}", "(float[2] x, bool c) => (float[2] y)")


def edited(edit) -> onnx.ModelProto:
    proto = parsed("h = Add(x, w) y = Relu(h)", f"{PORTS} <float[2] w = {{1, 2}}, float[2] h>")
    edit(proto.graph)
    return proto


def repeat(field: str):
    return lambda graph: getattr(graph, field).append(getattr(graph, field)[0])


FUNCTION = '<domain: "local", opset_import: ["": 21]> F (a) => (b) { b = Add(a, ghost) }'
FAULTY = {
    "unnamed-graph": (edited(lambda graph: graph.ClearField("name")), "has no name"),
    "unnamed-value": (edited(lambda graph: graph.value_info.add()), "value_info at position 1"),
    "duplicate-input": (edited(repeat("input")), "'x' is listed twice"),
    "duplicate-output": (edited(repeat("output")), "'y' is listed twice"),
    "duplicate-value-info": (edited(repeat("value_info")), "'h' is listed twice"),
    "duplicate-initializer": (edited(repeat("initializer")), "'w' is listed twice"),
    "produced-twice": (parsed("[one] y = Abs(x) [two] y = Neg(x)"), "output of Abs node 'one'"),
    "produced-twice over an input": (
        parsed("x = Constant<value_float=1.0>() y = Abs(x)", "(float x) => (float y)"),
        "already an input",
    ),
    "produced-twice in a subgraph": (branches("early = Neg(x) t = Abs(early)"), "enclosing graph"),
    "undefined": (parsed("y = Add(x, ghost)"), "'ghost' is not defined"),
    "undefined output": (parsed("z = Abs(x)"), "nothing produces the output 'y'"),
    "undefined in a subgraph": (branches("t = Abs(e)"), "in then_branch of If node 'y'"),
    "undefined in a function": (parsed("y = local.F(x)", after=FUNCTION), "in the function 'F'"),
    "cycle": (parsed("a = Add(x, c) b = Abs(a) c = Neg(b) y = Abs(c)"), "'a' -> 'b' -> 'c' -> 'a'"),
    "cycle through a subgraph": (branches("t = Abs(y)"), "'y' -> 'y'"),
    "order": (parsed("y = Abs(h) h = Neg(x)"), "reads 'h' before"),
    "input-type": (edited(lambda graph: graph.input[0].ClearField("type")), "'x' has no type"),
    "input-shape": (parsed("y = Abs(x)", "(float[] x) => (float[2] y)"), "--input-shape x="),
    "output-type": (parsed("y = Abs(x)", "(float[2] x) => (float[] y)"), "'y' has no shape"),
    "output-type misdeclared": (
        parsed("y = Abs(x)", "(float[3] x) => (float[2] y)"),
        "but is float32[3]",
    ),
    "tensor": (edited(lambda graph: graph.initializer[0].float_data.pop()), "'w' holds 4 bytes"),
    "type": (parsed("y = Add(x, z)", "(float[2] x, float[3] z) => (float[2] y)"), "Add node 'y'"),
    "type in a subgraph": (branches("t = Add(x, c)"), "Add node 't'"),
    "schema of the op": (parsed("y = Rectify(x)"), "no such op in opset 21"),
    "schema of an attribute": (parsed("y = Relu<slope=1>(x)"), "no attribute 'slope'"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_a_fault_is_reported_once_with_its_place(case):
    proto, words = FAULTY[case]
    (fault,) = faults(proto)
    assert fault.code == case.split()[0]
    assert words in str(fault)


@pytest.mark.parametrize(
    "proto",
    [
        parsed("y = Add(x, x)"),
        parsed("", "(float[2] x) => (float[2] x)"),
        parsed("y = Add(x, w)", "(float[2] x, float[2] w = {1, 2}) => (float[2] y)"),
        parsed("y = Identity(x)", "(string[2] x) => (string[2] y)"),
        parsed("y = SequenceLength(x)", "(seq(float[2]) x) => (int64 y)"),
        parsed("y = OptionalHasElement(x)", "(optional(float[2]) x) => (bool y)"),
        parsed("y = local.Unknown(x)", "(map(int64, float) x) => (float[2] y)"),
        branches("h = Abs(early) t = Neg(h)", "h = Neg(x) e = Abs(h)"),
    ],
)
def test_what_onnx_allows_is_no_fault(proto):
    assert faults(proto) == []


def test_all_faults_come_in_one_run():
    ports = "(float[2] x, float[3] z) => (float[2] y)"
    proto = parsed("a = Abs(b) b = Abs(a) c = Abs(c) d = Abs(ghost) y = Add(x, z)", ports)
    assert sorted(fault.code for fault in faults(proto)) == ["cycle", "cycle", "type", "undefined"]


def test_a_flag_makes_a_missing_input_shape_tolerable():
    model = reader.Model(FAULTY["input-shape"][0])
    assert structural_faults(model)[0].code not in TOLERATED
    assert structural_faults(model, ["x"])[0].code in TOLERATED


def test_missing_external_data_names_the_file(tmp_path):
    def move_out(graph):
        graph.initializer[0].ClearField("float_data")
        graph.initializer[0].data_location = TensorProto.EXTERNAL
        graph.initializer[0].external_data.add(key="location", value="gone.bin")

    (path := tmp_path / "m.onnx").write_bytes(edited(move_out).SerializeToString())
    (fault,) = validate(reader.read(path))
    assert "'gone.bin', which is missing" in str(fault)


def test_a_name_that_is_not_text_is_refused():
    data = parsed("[nodename] y = Abs(x)").SerializeToString().replace(b"nodename", b"node\xffame")
    with pytest.raises(CompileError, match="not UTF-8"):
        validate(reader.from_bytes(data))


def test_a_long_cycle_needs_no_recursion():
    proto, count = parsed("y = Abs(x)"), 5000
    ring = (helper.make_node("Abs", [f"v{i}"], [f"v{(i + 1) % count}"]) for i in range(count))
    proto.graph.node.extend(ring)
    (fault,) = structural_faults(reader.Model(proto))
    assert fault.code == "cycle"
    assert len(str(fault)) < 400
