"""Decoders on WebNN. Its graphs have static shapes, so tokens and caches are padded to them."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Unsupported, program
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.rewrite import editing, sweep


class PadDecoder(ModulePass):
    """Make a decoder correct on padded tokens and caches, which the JavaScript module keeps."""

    name = "pad-webnn-decoder"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from pycomp.passes.decoder.caches import keeps_state, refusal
        from pycomp.passes.to_webnn.decoder.padding import Padder
        from pycomp.passes.to_webnn.decoder.probing import Probe
        from pycomp.passes.to_webnn.decoder.token_sizes import TokenSizes

        if not keeps_state(op):
            return
        block, probe = program.body(op), Probe(op)
        decoding = probe.decoding()
        padder = Padder(TokenSizes(probe.count, probe.total, decoding.max_tokens))
        for each in list(block.ops)[:-1]:
            try:
                padder.pad(each)
            except Unsupported as why:
                reason = f"WebNN's graphs pad the tokens to fixed sizes, but {why}"
                raise refusal(reason, each) from None
        for each in block.ops:
            if isinstance(each, onnx.Kept):
                editing.replace(each, [onnx.Builder(each)(webnn.Keep(each.input, each.cache))])
        editing.erase_dead_code(block)
        MergeEqualOps().apply(ctx, op)
        decoding.record(op)


class TuneDecoder(ModulePass):
    """Lay out a decoder's weights for graphs that share them as inputs."""

    name = "tune-webnn-decoder"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from pycomp.passes.to_webnn.decoder.products import outputs_first

        sweep(outputs_first, op)
