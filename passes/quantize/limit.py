"""Measuring what the plans cost, and dropping the worst of them to meet a limit."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import CompileError, ConstantOp, Diagnostic, program, warn
from pycomp.passes.loss import record_loss
from pycomp.passes.quantize.plan import Method, plans, set_plan
from pycomp.passes.quantize.report import LayerReport, Report, set_report
from pycomp.passes.quantize.simulation import Errors, Planned, Trial

_SAMPLES_TO_RANK, _SAMPLES_TO_CHOOSE = 1, 3
"""Measuring each layer takes a run for each layer and sample, so it gets few samples."""
_UNMEASURED_LOSS = {8: 0.1, 4: 0.6}
_MARGIN = 2
"""For `--check`: the runtime rounds some values the other way, and inputs differ."""


@dataclass(frozen=True, kw_only=True)
class LimitError(Method):
    """Measure the outputs' error and each layer's part, and leave layers in float to limit it."""

    name = "limit-error"
    max_error: float | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.max_error is not None and (self.calibration is None or not self.max_error >= 0):
            message = "--max-error needs a limit of 0 or more, and sample inputs to measure it on"
            hint = "As in --max-error 0.1 --calibration SAMPLES.npz."
            raise CompileError(Diagnostic(message, hint=hint, code="option"))
        planned = list(plans(op))
        if not planned:
            message = "there is nothing to quantize: no layer has float weights that may be rounded"
            warn(Diagnostic(message, code="option"))
        elif self.calibration is None:
            set_report(op, Report([_reported(each) for each in planned], _float_bytes(op)))
            bits = min(plan.weight_bits for _, plan in planned)
            record_loss(op, "quantized weights", _UNMEASURED_LOSS[bits])
        else:
            self._measure(op, planned, Trial(op, self.calibration))

    def _measure(self, module: ModuleOp, planned: list[Planned], trial: Trial) -> None:
        errors, worst_share = trial.errors(planned)
        limit = np.inf if self.max_error is None else self.max_error
        is_over = errors.max(initial=0) > limit
        each = trial.errors_of_each(planned, _SAMPLES_TO_CHOOSE if is_over else _SAMPLES_TO_RANK)
        harms = each.max(1, initial=0)
        worst_first = np.argsort(-harms, kind="stable")
        dropped = 0
        if is_over:
            dropped, (errors, worst_share) = _fewest_to_drop(
                [planned[i] for i in worst_first], trial, limit
            )
        layers = []
        for rank, index in enumerate(worst_first):
            layers.append(_reported(planned[index], float(harms[index]), in_float=rank < dropped))
            if rank < dropped:
                set_plan(planned[index][0], None)
        outputs = dict(zip(program.output_names(module), map(float, errors), strict=True))
        set_report(
            module,
            Report(layers, _float_bytes(module), outputs, len(trial.samples), trial.is_unseen),
        )
        if dropped < len(planned):
            record_loss(module, "quantization", max(_MARGIN * worst_share, 0.05))


def _fewest_to_drop(worst_first: list[Planned], trial: Trial, limit: float) -> tuple[int, Errors]:
    """How many of the layers must stay in float, and the errors then. With all, there is none."""

    @cache
    def errors(dropped: int) -> Errors:
        return trial.errors(worst_first[dropped:])

    count = bisect_left(
        range(len(worst_first)), True, 1, key=lambda n: errors(n).outputs.max() <= limit
    )
    return count, errors(count)


def _reported(
    planned: Planned, error: float | None = None, *, in_float: bool = False
) -> LayerReport:
    layer, plan = planned
    node = program.node_of(layer.op)
    form = "int8" if plan.activations else f"int{plan.weight_bits} weights"
    return LayerReport(
        node.name if node else "",
        node.op_type if node else layer.op.name,
        "float" if in_float else form,
        error,
    )


def _float_bytes(module: ModuleOp) -> int:
    ops = program.operations(program.body(module))
    return sum(each.nbytes for each in {op.value for op in ops if isinstance(op, ConstantOp)})
