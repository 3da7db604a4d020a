"""Measuring what the plans cost, and dropping the worst of them to meet a limit."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import Array, CompileError, ConstantOp, Diagnostic, program, warn
from pycomp.passes.loss import record_loss
from pycomp.passes.quantize.plan import Method, plans, set_plan
from pycomp.passes.quantize.report import LayerReport, Report, set_report
from pycomp.passes.quantize.simulation import Errors, Planned, Trial

_SAMPLES_TO_RANK, _SAMPLES_TO_CHOOSE = 1, 3
"""Measuring each layer takes a run for each layer and sample, so it gets the worst few."""
_UNMEASURED_LOSS = {8: 0.1, 4: 0.6}
_MARGIN = 2
"""For `--check`: the runtime rounds some values the other way, and inputs differ."""


@dataclass(frozen=True, kw_only=True)
class LimitError(Method):
    """Measure the outputs' error and each layer's part, and leave layers in float to limit it."""

    name = "limit-error"
    max_error: float | None = None
    shares_weights: bool = True

    def __post_init__(self) -> None:
        if self.max_error is not None and not self.max_error >= 0:
            message = f"--max-error must be 0 or more, such as 0.1, not {self.max_error}"
            raise CompileError(Diagnostic(message, code="option"))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.max_error is not None and self.calibration is None:
            message = "--max-error needs sample inputs, to measure the error on"
            hint = "Give them with --calibration SAMPLES.npz."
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
        errors, kept = trial.errors(planned), planned
        limit = np.inf if self.max_error is None else self.max_error
        chosen = errors.worst_samples(
            _SAMPLES_TO_CHOOSE if errors.bound > limit else _SAMPLES_TO_RANK
        )
        harms = trial.errors_of_each(planned, chosen).max(1, initial=0)
        worst_first = np.argsort(-harms, kind="stable")
        if errors.bound > limit:
            ranked = [planned[index] for index in worst_first]
            dropped, errors = _fewest_to_drop(ranked, harms[worst_first], errors, trial, limit)
            kept = ranked[dropped:]
            useful = _still_useful(ranked, dropped) if self.shares_weights else kept
            if len(useful) < len(kept) and (without := trial.errors(useful)).bound <= limit:
                kept, errors = useful, without
        in_float = dict(planned).keys() - dict(kept).keys()
        for layer in in_float:
            set_plan(layer, None)
        layers = [
            _reported(planned[index], float(harms[index]), in_float=planned[index][0] in in_float)
            for index in worst_first
        ]
        outputs = dict(zip(program.output_names(module), map(float, errors.outputs), strict=True))
        set_report(
            module,
            Report(layers, _float_bytes(module), outputs, len(trial.samples), trial.is_unseen),
        )
        if kept:
            record_loss(module, "quantization", max(_MARGIN * errors.worst_share, 0.05))


def _fewest_to_drop(
    worst_first: list[Planned], harms: Array, errors: Errors, trial: Trial, limit: float
) -> tuple[int, Errors]:
    """How many of the layers must stay in float, and the errors then.

    Measuring is slow, so each count that is tried is a guess: the layers' squared errors add up,
    to a total that is scaled to fit the last measurement.
    """
    left = np.sqrt(np.cumsum(np.square(harms[::-1]))[::-1])  # after dropping 0, 1, ... layers
    too_few, enough, count = 0, len(worst_first), 0
    met = Errors(0 * errors.squares, 0)
    while enough - too_few > 1:
        guess = np.count_nonzero(left * errors.bound > limit * left[count])
        count = int(np.clip(guess, too_few + 1, enough - 1))
        errors = trial.errors(worst_first[count:])
        if errors.bound <= limit:
            enough, met = count, errors
        else:
            too_few = count
    return enough, met


def _still_useful(worst_first: list[Planned], dropped: int) -> list[Planned]:
    """The others, but for those that would only store a dropped layer's weights a second time."""
    floats = {layer.matrix for layer, _ in worst_first[:dropped]}
    others = worst_first[dropped:]
    return [(each, plan) for each, plan in others if plan.activations or each.matrix not in floats]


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
