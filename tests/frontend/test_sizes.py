"""Open sizes: what their names mean, and what they cost."""

import numpy as np
import onnx.parser
import pytest

import pycomp
from pycomp.dialects.core import program, shape
from pycomp.dialects.core.errors import collect_warnings
from tests.support import assert_close, assert_matches, compiled, model, node, random, run

OPEN = ("numpy", "onnx", "ngraph", "ncnn")
END = 2**63 - 1


def shapes(ports):
    return [list(map(str, shape(port.value))) for port in ports]


def wavenet(layers, shrink="Conv(v{i}, w)"):
    layer = (
        f"c{{i}} = {shrink} s{{i}} = Shape<start=2>(c{{i}}) n{{i}} = Neg(s{{i}})"
        " x{i} = Slice(v{i}, n{i}, end, two) v{j} = Add(c{i}, x{i})"
    )
    body = " ".join(layer.format(i=i, j=i + 1) for i in range(layers))
    return model(body, v0="float[1,2,t]", w=random(2, 2, 2) / 2, end=[END], two=[2], one=[1])


@pytest.mark.parametrize("target", OPEN)
def test_cropping_to_a_convolutions_length(target):
    module = assert_matches(wavenet(30), target, sizes=[{"t": 31}, {"t": 40}])
    assert program.least_sizes(module) == {"t": 31}


def test_the_room_that_a_window_needs_is_stated_for_every_target(tmp_path):
    proto = node("MaxPool", "float[n,2,h,w]", kernel_shape=[3, 1])
    assert pycomp.compile(proto, "onnx-to-ngraph", tmp_path).interface["least_sizes"] == {"h": 3}


def test_that_length_is_a_plain_difference():
    assert shapes(program.outputs(compiled(wavenet(30)))) == [["1", "2", "t + -30"]]


@pytest.mark.parametrize("target", ["numpy", "onnx", "ngraph"])
def test_sizes_that_cannot_be_simplified_stop_growing(target):
    proto = wavenet(12, shrink="Slice(v{i}, one, end, two)")
    assert len(pycomp.to_text(compiled(proto))) < 50_000
    assert_matches(proto, target, sizes=[{"t": 13}, {"t": 20}])


@pytest.mark.parametrize("target", OPEN)
def test_a_sum_of_inputs_that_each_name_their_batch(target):
    proto = node("Sum", *(f"float[b{i},3]" for i in range(100)))
    sizes = [{f"b{i}": batch if i % 3 else 1 for i in range(100)} for batch in (1, 2)]
    assert_matches(proto, target, sizes=sizes)


def test_arithmetic_on_sizes_stops_folding_before_it_explodes():
    steps = " ".join(f"q{i} = Mul(s{i}, s{i}) s{i + 1} = Mod(q{i}, m)" for i in range(30))
    assert_matches(model(f"s0 = Shape(x) {steps}", x="float[t]", m=[97]), "numpy", sizes=[{"t": 5}])


def test_least_sizes_go_through_text_and_hold_when_it_is_bound(tmp_path):
    path = tmp_path / "m.mlir"
    path.write_text(pycomp.to_text(compiled(wavenet(3), input_shapes={"v0": [1, 2, "a b"]})))
    assert program.least_sizes(pycomp.load(path)) == {"a b": 4}
    assert program.least_sizes(pycomp.load(path, input_shapes={"v0": [1, 2, "u"]})) == {"u": 4}
    assert program.least_sizes(pycomp.load(path, dims={"a b": 4})) == {}
    with pytest.raises(pycomp.CompileError, match="at least 4, not 3"):
        pycomp.load(path, dims={"a b": 3})


def by_width(name):
    proto = model("s = Shape<start=1>(x) c = Cast<to=1>(s) y = Div(x, c)", x="float[h,w]")
    for dim in proto.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    return proto


@pytest.mark.parametrize("name", ["None", "dynamic", "unk", "UNKNOWN", "<any>", "*", "?", "-1"])
def test_a_placeholder_makes_no_sizes_equal_but_binds_them_all(name):
    x = random(2, 4)
    assert_close(run(compiled(by_width(name)), {"x": x}, "numpy"), [x / 4])
    assert shapes(program.inputs(compiled(by_width(name), dims={name: 3}))) == [["3", "3"]]
    mixed = compiled(by_width(name), dims={name: 3, "x_1": 5})
    assert shapes(program.inputs(mixed)) == [["3", "5"]]


@pytest.mark.parametrize("name", ["side", "unk__12"])
def test_a_real_name_makes_sizes_equal(name):
    assert shapes(program.inputs(compiled(by_width(name)))) == [[name, name]]


def test_given_shapes_win_over_a_shared_name():
    x = random(2, 4)
    with pytest.warns(pycomp.CompileWarning, match="'n' is given as 2 at axis 0 of 'x' and as 4"):
        assert np.array_equal(pycomp.run(by_width("n"), [x])["y"], x / 4)


@pytest.mark.parametrize(("dims", "third"), [({}, "n"), ({"n": 7}, "7")])
def test_an_input_without_a_shape_takes_neither_of_two(dims, third):
    proto = node("Concat", *["float[n]"] * 3, axis=0)
    module = compiled(proto, input_shapes={"x0": [2], "x1": [3]}, dims=dims)
    assert shapes(program.inputs(module)) == [["2"], ["3"], [third]]


def test_ir_cannot_take_two_sizes_for_a_name(tmp_path):
    (path := tmp_path / "m.mlir").write_text(pycomp.to_text(compiled(by_width("n"))))
    with pytest.raises(pycomp.CompileError, match="relies on one size for each name"):
        pycomp.load(path, input_shapes={"x": [2, 4]})


@pytest.mark.parametrize(
    ("declared", "dims", "contradicts"),
    [
        ("n,5", {}, True),
        ("n,3", {}, True),
        ("n,3", {"n": 2}, True),
        ("2,3", {"n": 2}, True),
        ("m", {}, True),
        ("m,3", {}, False),
        ("4,3", {}, False),
        ("4,3", {"n": 2}, False),
    ],
)
def test_a_declared_output_that_cannot_be_is_warned_of(declared, dims, contradicts):
    graph = f"g (float[n,3] x) => (float[{declared}] y) {{ y = Concat<axis=0>(x, x) }}"
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    with collect_warnings() as warnings:
        pycomp.load(proto, dims=dims)
    assert [each.code for each in warnings] == ["output-type"] * contradicts
