"""Several calls of one loaded model, as an application makes them: kernels outlive a call."""

import json
import tempfile
from pathlib import Path

from pycomp.compiler import api
from pycomp.dialects.core.errors import collect_warnings
from tests.support import needs


def run_in_turn(module, feeds):
    """The outputs for each feed, a mapping of the inputs' names to arrays."""
    with tempfile.TemporaryDirectory() as folder, needs("ngraph"), collect_warnings():
        from tests.ngraph.layers import CORE, EXACT

        api.write(module, Path(folder), stem="model")
        interface = json.loads(Path(folder, "model.ngraph.io.json").read_text())
        loaded = CORE.compile_model(Path(folder, "model.xml"), "CPU", EXACT)
        ports = [each for each in interface["inputs"] if each["port"]]

        def typed(feed):  # onnxruntime's int64 is C's long long, which OpenVINO does not know
            return {each["port"]: feed[each["name"]].astype(each["dtype"]) for each in ports}

        calls = (loaded(typed(feed)) for feed in feeds)
        return [[results[each["port"]] for each in interface["outputs"]] for results in calls]
