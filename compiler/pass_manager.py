"""From the text of a pipeline to its passes, and running them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from pycomp.compiler.plugins import Extensions, blaming_plugins, registry
from pycomp.dialects.core import CompileError, Diagnostic, warn
from pycomp.dialects.core.verify import verify
from pycomp.passes.rewrite import Pipeline
from pycomp.passes.rewrite.rules import overriding

AfterPass = Callable[[str, ModuleOp], None]


def parse(text: str, extensions: Extensions) -> list[ModulePass]:
    """xDSL's syntax, `first,second{option=1}`, with spaces allowed around the commas."""
    try:
        specs = list(parse_pipeline(",".join(part.strip() for part in text.split(","))))
    except ArgSpecParseError as error:
        raise CompileError(f"cannot read the pipeline: {error}") from None
    passes = []
    for spec in specs:
        kind = registry.find_pass(spec.name, extensions)
        try:
            passes.append(kind.from_spec(spec))
        except ValueError as error:
            raise CompileError(f"the pass {spec.name}: {error}") from None
    return passes


def with_options(passes: Sequence[ModulePass], **options: Any) -> list[ModulePass]:
    """Give each option that is set, such as `weights`, to the passes that have it."""
    result = list(passes)
    for name, value in options.items():
        takers = [i for i, each in enumerate(result) if name in each.__dataclass_fields__]
        if value and not takers:
            warn(Diagnostic(f"--{name} has no effect on this pipeline", code="option"))
        for index in takers if value else ():
            result[index] = dataclasses.replace(result[index], **{name: value})
    return result


def run(
    module: ModuleOp,
    passes: Sequence[ModulePass],
    extensions: Extensions,
    after_pass: AfterPass | None = None,
) -> None:
    """The program is verified after each pass of a plugin's, and at the end."""
    ctx = registry.make_context(extensions)

    def apply(each: ModulePass) -> None:
        if isinstance(each, Pipeline):
            with blaming_plugins(extensions, f"running the pipeline {each.name}"):
                steps = each.passes()
            for step in steps:
                apply(step)
            return
        with blaming_plugins(extensions, f"running the pass {each.name}"):
            each.apply(ctx, module)
        if not type(each).__module__.startswith("pycomp."):
            verify_after(each.name, module)
        if after_pass:
            after_pass(each.name, module)

    with overriding(extensions.rules):
        for each in passes:
            apply(each)
    if passes:
        verify_after(passes[-1].name, module)


def verify_after(name: str, module: ModuleOp) -> None:
    try:
        verify(module)
    except CompileError as error:
        blame = Diagnostic(f"the pass {name} left IR that does not verify", code="invalid-ir")
        raise CompileError(blame, *error.diagnostics) from None
