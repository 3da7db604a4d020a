"""Sizes that follow from those of the inputs. One compilation runs at each of several."""

import numpy as np
import pytest

from pycomp import CompileError
from pycomp.compiler.cli.diagnostics import report
from pycomp.dialects.core import program
from tests.support import (
    BACKENDS,
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    node,
    random,
    reference,
    run,
)

everywhere = pytest.mark.parametrize("target", ["numpy", *BACKENDS])
LENGTHS = [{"t": t} for t in (1, 2, 3, 7, 12)]
IMAGES = [{"h": h, "w": w} for h, w in ((1, 1), (1, 5), (3, 2), (14, 9), (46, 82))]
NUMBERS = {"zero": [0], "one": [1], "two": [2], "three": [3], "four": [4]}


def computing(amounts: str, use: str = "y = Pad(x, pads)", **values):
    """A model in which `before` and `after` follow from `t`, or from `real`, which is t too."""
    return model(
        f"""t = Shape<start = 1>(x)  real = Cast<to = 1>(t)  {amounts}
        pads = Concat<axis = 0>(zero, before, zero, after)  {use}""",
        outputs=["y"],
        x="float[2,t]",
        **NUMBERS,
        **values,
    )


AMOUNTS = {
    "halves of a difference of either sign": """
        d = Sub(four, t) before = Div(d, two) after = Sub(d, before)""",
    "up to a multiple": "n = Neg(t) after = Mod(n, four) before = Identity(zero)",
    "a remainder toward zero": """
        n = Sub(four, t) r = Mod<fmod = 1>(n, three) after = Add(r, one) before = Identity(one)""",
    "as TensorFlow's SAME": """
        q = Div(real, stride) up = Ceil(q) steps = Cast<to = 7>(up) covered = Mul(steps, three)
        lacking = Sub(covered, t) f = Cast<to = 1>(lacking) kept = Clip(f, nought)
        d = Cast<to = 7>(kept) before = Div(d, two) after = Sub(d, before)""",
    "by a comparison": """
        short = Less(t, three) before = Where(short, two, zero) after = Cast<to = 7>(short)""",
    "without a bound": "before = Div(t, two) after = Sub(t, one)",
}


@everywhere
@pytest.mark.parametrize("name", AMOUNTS)
def test_padding(target, name):
    assert_matches(computing(AMOUNTS[name], stride=3.0, nought=0.0), target, sizes=LENGTHS)


@everywhere
@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_padding_to_a_multiple_with_own_elements(target, mode):
    proto = computing(AMOUNTS["up to a multiple"], f'y = Pad<mode = "{mode}">(x, pads)', opset=19)
    assert_matches(proto, target, sizes=[{"t": t} for t in (3, 4, 5, 10)])


@everywhere
def test_a_u_net_crops_what_it_has_doubled(target):
    proto = model(
        """down = Conv<strides = [2], pads = [1, 1]>(x, w)
        up = ConvTranspose<strides = [2]>(down, v)
        a = Shape<start = 2>(x)  b = Shape<start = 2>(up)  d = Sub(a, b)
        before = Div(d, two)  after = Sub(d, before)
        pads = Concat<axis = 0>(zero, zero, before, zero, zero, after)
        padded = Pad(up, pads)  y = Concat<axis = 1>(x, padded)""",
        x="float[1,2,t]",
        w=random(2, 2, 3),
        v=random(2, 2, 2),
        **NUMBERS,
    )
    assert_matches(proto, target, sizes=LENGTHS)


@everywhere
def test_ranges_of_floats(target):
    proto = model(
        """s = Shape(x)  t = Gather(s, axis)  real = Cast<to = 1>(t)
        y = Range(nought, real, unit)  z = Range(real, nought, down)  same = Add(x, y)""",
        outputs=["same", "z"],
        x="float[t]",
        axis=0,
        nought=0.0,
        unit=1.0,
        down=-1.5,
    )
    assert_matches(proto, target, sizes=LENGTHS)


@everywhere
def test_lengths_times_a_rounded_factor(target):
    amounts = "p = Mul(real, factor) f = Floor(p) after = Cast<to = 7>(f) before = Identity(one)"
    assert_matches(computing(amounts, factor=1.3), target, sizes=[{"t": 10}, {"t": 90}])


@everywhere
def test_expanding_to_the_shape_of_an_unpadded_convolution(target):
    """PyTorch asks of each size whether it is -1, as `t - 4` could be."""
    proto = model(
        """c = Conv(x, w)  s = Shape(c)  keep = Equal(s, minus)  to = Where(keep, one, s)
        y = Expand(bias, to)  z = Concat<axis = 1>(c, y)""",
        x="float[1,2,t]",
        bias="float[2,1]",
        w=random(2, 2, 5),
        minus=[-1],
        one=[1],
    )
    assert_matches(proto, target, sizes=[{"t": 5}, {"t": 9}])


def scrambling(times: int):
    """Each step about doubles the formula of the length."""
    steps = (
        f"""t{i} = Shape(v{i})  a{i} = Div(t{i}, four)  r{i} = Mod(t{i}, three)
        b{i} = Sub(r{i}, one)  p{i} = Concat<axis = 0>(a{i}, b{i})  v{i + 1} = Pad(v{i}, p{i})"""
        for i in range(times)
    )
    return model(" ".join(steps), v0="float[t]", **NUMBERS)


def test_a_formula_that_is_too_long_for_one_layer_of_ncnn():
    assert_matches(scrambling(3), "ncnn", sizes=[{"t": t} for t in (7, 30, 101)])


ROOT = "r = Sqrt(real) before = Cast<to = 7>(r) after = Identity(zero)"


@pytest.mark.parametrize("target", ["ncnn", "webnn"])
@pytest.mark.parametrize("proto", [scrambling(7), computing(ROOT)], ids=["long", "root"])
def test_what_follows_from_sizes_is_refused_with_the_flag_that_binds_them(target, proto):
    with pytest.raises(CompileError) as caught:
        compiled(proto, f"onnx-to-{target}")
    inputs = {port.name: port.onnx_type for port in program.inputs(compiled(proto))}
    text = report(caught.value.diagnostics, "-", inputs)
    assert "--input-shape" in text
    assert "data" not in text
    assert max(map(len, text.splitlines())) < 200


def resizes(*cases):
    """Several in one model, since runtimes are slow to start."""
    lines, values = [], {}
    for index, (settings, target) in enumerate(cases):
        values[f"to{index}"] = [type(target[0])(1), type(target[0])(1), *target]
        gap = ", " if isinstance(target[0], int) else ""
        lines.append(f"y{index} = Resize<{settings}>(x, , {gap}to{index})")
    return model(" ".join(lines), opset=19, x="float[1,1,h,w]", **values)


def how(mode: str, coordinates: str, more: str = "") -> str:
    return f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"{more}'


@everywhere
@pytest.mark.parametrize(
    "coordinates",
    ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "half_pixel_symmetric"],
)
def test_resizing(target, coordinates):
    proto = resizes(
        (how("nearest", coordinates, ', nearest_mode = "floor"'), (46, 14)),
        (how("nearest", coordinates), (1.5, 1.25)),
        (how("linear", coordinates), (5, 3)),
        (how("linear", coordinates), (2.0, 2.0)),
        (how("cubic", coordinates), (1, 6)),
    )
    assert_matches(proto, target, sizes=IMAGES)


@everywhere
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_scales_that_float32_rounds(target, mode):
    """90 times 1.3 is 116 there, and 10 times 0.7 is 7. Scales that change no size copy."""
    proto = resizes((how(mode, "asymmetric"), (1.3, 0.7)), (how(mode, "half_pixel"), (1.3, 1.3)))
    sizes = [{"h": h, "w": w} for h, w in ((3, 2), (3, 10), (10, 3), (90, 90), (170, 20))]
    assert_matches(proto, target, sizes=sizes)


@everywhere
@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners"])
def test_resizing_from_and_to_one_element(target, coordinates):
    proto = model(
        f"to = Shape(like)  y = Resize<{how('linear', coordinates)}>(x, , , to)",
        x="float[1,4,h,w]",
        like="float[1,4,p,q]",
    )
    sizes = ((1, 1, 3, 4), (5, 4, 1, 1), (1, 6, 1, 3), (3, 1, 7, 1), (4, 4, 8, 6))
    assert_matches(proto, target, sizes=[dict(zip("hwpq", each, strict=True)) for each in sizes])


@everywhere
def test_antialiasing(target):
    proto = resizes(
        (how("linear", "half_pixel", ", antialias = 1"), (4, 5)),
        (how("cubic", "half_pixel", ", antialias = 1, exclude_outside = 1"), (4, 5)),
    )
    assert_matches(proto, target, sizes=IMAGES[1:])


@everywhere
@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_keeping_the_aspect_ratio(target, policy):
    proto = model(
        f"""sized = Resize<mode = "linear", axes = [2, 3],
            keep_aspect_ratio_policy = "{policy}">(x, , , to)
        y = CenterCropPad<axes = [2, 3]>(sized, to)""",
        outputs=["sized", "y"],
        x="float[1,2,h,w]",
        to=[8, 9],
    )
    assert_matches(proto, target, sizes=IMAGES)


@everywhere
def test_cropping_as_it_resizes(target):
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    roi = [0.0, 0.0, -0.3, 0.1, 1.0, 1.0, 0.8, 1.4]
    proto = node("Resize", "float[1,2,h,w]", roi, None, [1, 2, 5, 7], mode="linear", **settings)
    assert_matches(proto, target, sizes=IMAGES[2:4])


@everywhere
def test_sorting_and_picking_half(target):
    proto = model(
        """t = Shape<start = 1>(x)  more = Add(t, one)  half = Div(more, two)
        a, i = TopK(x, t)  b, j = TopK<largest = 0>(x, half)""",
        x="float[2,t]",
        one=[1],
        two=[2],
    )
    assert_matches(proto, target, sizes=LENGTHS)


@everywhere
@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_sequences_of_several_lengths(target, kind, gates):
    weights = [random(2, gates * 4, count, seed=count) for count in (3, 4)]
    settings = {"hidden_size": 4, "direction": "bidirectional", "outputs": 2 + (kind == "LSTM")}
    settings |= {"linear_before_reset": 1} if kind == "GRU" else {}
    operands = [*weights, random(2, gates * 8), "int32[n]", "float[2,n,4]"]
    proto = node(kind, "float[t,n,3]", *operands, **settings)
    module = compiled(proto, "" if target == "numpy" else f"onnx-to-{target}")
    for steps, lengths in ((5, [2, 5, 1]), (1, [1]), (4, [0, 3])):
        arrays = feeds(proto, {"x4": np.array(lengths)}, {"t": steps, "n": len(lengths)})
        assert_close(run(module, arrays, target), reference(proto, arrays))
