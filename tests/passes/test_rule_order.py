import pkgutil
from importlib import import_module

import pytest

from pycomp.dialects import onnx
from pycomp.passes import to_ncnn, to_ngraph, to_webnn
from pycomp.passes.decompose import decompose
from pycomp.passes.optimize.fuse import absorb, fuse
from pycomp.passes.optimize.sampling import reorder_sampling
from pycomp.passes.optimize.simplify import simplify
from pycomp.passes.rewrite import Rule, Rules


@pytest.mark.parametrize(
    "rules",
    [
        decompose,
        simplify,
        fuse,
        absorb,
        reorder_sampling,
        to_ncnn.lower,
        to_ngraph.lower,
        to_webnn.lower,
    ],
)
def test_a_package_lists_every_module_that_has_rules(rules):
    for module in pkgutil.iter_modules(import_module(rules._package).__path__):
        import_module(f"{rules._package}.{module.name}")
    homes = {each.function.__module__ for each in rules._members if isinstance(each, Rule)}
    assert homes <= set(rules._places)


@pytest.mark.parametrize(("listed", "order"), [(["b", "a"], ["b", "a"]), (None, ["a", "b"])])
def test_rules_are_tried_in_the_listed_order(listed, order, tmp_path, monkeypatch):
    name = f"listed_{order[0]}"
    (package := tmp_path / name).mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    (package / "__init__.py").write_text("")
    for each in order:
        text = f"from {name} import Relu, rules\n@rules\ndef {each}(op: Relu, emit): ..."
        (package / f"{each}.py").write_text(text)
    rules = Rules(name, listed)
    vars(import_module(name)).update(rules=rules, Relu=onnx.Relu)
    assert [rule.name for rule in rules] == order
