"""Checks for mistakes that only hand-written IR can have."""

import difflib
from collections import Counter
from collections.abc import Iterator

from xdsl.dialects import builtin, func
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core import Op, dtype, program, require
from pycomp.dialects.core.fields import split_slots
from pycomp.dialects.core.types import is_tensor
from pycomp.dialects.core.verify import faults

Fault = tuple[Operation, str]


def program_faults(module: builtin.ModuleOp) -> list[Fault]:
    """The faults of the first check that finds any. Each check relies on the earlier ones."""
    checks = _outline_faults, _op_faults, _onnx_attribute_faults, _port_faults, faults, _name_faults
    return next(filter(None, (list(check(module)) for check in checks)), [])


def _outline_faults(module: builtin.ModuleOp) -> Iterator[Fault]:
    ops = [op for region in module.regions for op in region.ops]
    if len(module.regions) != 1 or not ops:
        yield module, "must hold one func.func"
    for index, op in enumerate(ops):
        if index and isinstance(op, func.FuncOp | builtin.ModuleOp):
            yield op, "is one too many: a program is one func.func; see --split-input-file"
        elif not isinstance(op, func.FuncOp):
            yield op, "cannot stand here: a program is one func.func, with its ops inside"


def _op_faults(module: builtin.ModuleOp) -> Iterator[Fault]:
    for op in module.walk():
        try:
            if isinstance(op, func.FuncOp):
                _check_element_types(op)
            if not isinstance(op, func.ReturnOp):
                op.verify_()
            if isinstance(op, Op):
                holes = split_slots(op.slots)[1].get("absent")
                require(op.properties.get("absent") == holes, "has wrong positions in `absent`")
            else:
                for trait in op.traits:
                    trait.verify(op)
        except VerifyException as error:
            yield op, str(error)
        except Exception as error:  # `infer` may assume invariants that only hand-written IR breaks
            yield op, f"cannot take these operands and attributes ({error})"


def _onnx_attribute_faults(module: builtin.ModuleOp) -> Iterator[Fault]:
    """An attribute of ONNX's operator, such as `auto_pad`, that the op has in another form."""
    for op in module.walk():
        if isinstance(op, Op) and op.dialect_name() == "onnx":
            for name in _unknown_attributes(op):
                from pycomp.compiler.formats.onnx.schemas import attribute_names  # slow to load

                if name in attribute_names(op.name.partition(".")[2]):
                    fields = ", ".join(op.fields)
                    yield op, f"would ignore ONNX's attribute {name!r}; say it with: {fields}"


def ignored_attributes(module: builtin.ModuleOp) -> Iterator[tuple[Operation, str, str]]:
    """The first op with each attribute that nothing reads, a message and a hint."""
    first: dict[str, Operation] = {}
    for op in module.walk():
        for name in _unknown_attributes(op):
            first.setdefault(name, op)
    for name, op in first.items():
        close = difflib.get_close_matches(name, op.fields if isinstance(op, Op) else (), n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Call one of your own my.{name}."
        yield op, f"{op.name} has no attribute {name!r}, so that is ignored", hint


def _unknown_attributes(op: Operation) -> list[str]:
    """Undeclared attributes of the op or its ports. Dotted names, such as `my.tag`, are allowed."""
    names = [*op.attributes]
    if isinstance(op, func.FuncOp):
        names += (n for port in (*(op.arg_attrs or ()), *(op.res_attrs or ())) for n in port.data)
    if (names := [name for name in names if "." not in name]) and isinstance(op, IRDLOperation):
        return [name for name in names if name not in op.get_irdl_definition().attributes]
    return names


def _check_element_types(function: func.FuncOp) -> None:
    for type in (*function.function_type.inputs, *function.function_type.outputs):
        if is_tensor(type):
            dtype(type)


def _port_faults(module: builtin.ModuleOp) -> Iterator[Fault]:
    function = program.main(module)
    for key in program.NAME, program.TARGET:
        if not isinstance(module.attributes.get(key, builtin.StringAttr("")), builtin.StringAttr):
            yield module, f"needs a string for {key}"
    signature = function.function_type
    for types, ports in (
        (signature.inputs, function.arg_attrs),
        (signature.outputs, function.res_attrs),
    ):
        if ports is not None and len(ports) != len(types):
            yield function, "needs attributes for each port, or for none"
        for entries in (port.data for port in ports or ()):
            if program.NAME in entries and not isinstance(
                entries[program.NAME], builtin.StringAttr
            ):
                yield function, f"needs a string for {program.NAME}"
            if program.ONNX_TYPE in entries and not is_tensor(entries[program.ONNX_TYPE]):
                yield function, f"needs a tensor type for {program.ONNX_TYPE}"


def _name_faults(module: builtin.ModuleOp) -> Iterator[Fault]:
    for name, count in Counter(port.name for port in program.inputs(module)).items():
        if count > 1:
            yield program.main(module), f"has {count} inputs named {name!r}"
