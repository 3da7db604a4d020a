"""From a pipeline and the user's options to a list of steps, and running those."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from pycomp.compiler.plugins import registry
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.built_in import ONNX
from pycomp.compiler.plugins.effect import in_effect
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.rule_log import RuleLog
from pycomp.dialects.core import CompileError, Diagnostic, program, warn
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.dialects.core.verify import verify
from pycomp.passes.options import Options, in_force
from pycomp.passes.rewrite import Pipeline
from pycomp.passes.rewrite.tracing import watching

Passes: TypeAlias = str | ModulePass | Sequence[str | ModulePass]
AfterPass = Callable[[str, ModuleOp], None]


class Step(NamedTuple):
    """One run of a single pass, after pipelines have been flattened."""

    run: ModulePass
    options: Options
    names: tuple[str, ...]
    """The pass's name, then those of the pipelines that end with it."""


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


def schedule(
    module: ModuleOp, pipeline: Passes, extensions: Extensions, options: Options
) -> list[Step]:
    """Flatten the pipelines. Each option goes to the outermost passes with such a field."""
    taken: set[str] = set()

    def steps_of(each: ModulePass, outer: Options, offered: Mapping[str, Any]) -> list[Step]:
        if own := {name: offered[name] for name in offered if name in each.__dataclass_fields__}:
            each = replace(each, **own)
            taken.update(own)
        chosen = outer.within(each)
        if not isinstance(each, Pipeline):
            return [Step(each, chosen, (each.name,))]
        with blaming_plugins(extensions, f"running the pipeline {each.name}"), in_force(chosen):
            members = [_replaced(member, extensions) for member in each.passes()]
        left = {name: value for name, value in offered.items() if name not in own}
        steps = [step for member in members for step in steps_of(member, chosen, left)]
        return steps[:-1] + [last._replace(names=(*last.names, each.name)) for last in steps[-1:]]

    passes: list[ModulePass] = []
    for each in [pipeline] if isinstance(pipeline, str | ModulePass) else pipeline:
        passes += parse(each, extensions) if isinstance(each, str) else [each]
    given = options.for_passes()
    steps = [
        step
        for each in _with_raising(module, passes, extensions)
        for step in steps_of(each, options, given)
    ]
    if options.decoder and "decoder" not in taken:  # the ports would not be those asked for
        able = (each.load_pipeline() for each in registry.targets(extensions))
        names = ", ".join(each.name for each in able if "decoder" in each.__dataclass_fields__)
        message = "--decoder needs a target that can keep state, and this pipeline has none"
        hint = f"These have one: {names}." if names else ""
        raise CompileError(Diagnostic(message, hint=hint, code="option"))
    for flag in (name.replace("_", "-") for name in given if name not in taken):
        warn(Diagnostic(f"--{flag} has no effect on this pipeline", code="option"))
    return steps


def _replaced(member: ModulePass, extensions: Extensions) -> ModulePass:
    """A plugin's pass of the same name if `member` is replaceable, given the options they share."""
    kind = extensions.passes.get(member.name) if getattr(member, "is_replaceable", False) else None
    if kind is None:
        return member
    return kind(
        **{name: each for name, each in vars(member).items() if name in kind.__dataclass_fields__}
    )


def raising_of(module: ModuleOp, extensions: Extensions) -> type[ModulePass] | None:
    """The pass that takes a lowered program back to `onnx`, if its target has one."""
    target = module.attributes.get(program.TARGET)
    backend = (
        registry.find_backend(target.data, extensions) if isinstance(target, StringAttr) else None
    )
    return backend.load_raising() if backend else None


def _with_raising(
    module: ModuleOp, passes: list[ModulePass], extensions: Extensions
) -> list[ModulePass]:
    """A lowered program is raised before the first pass that belongs to another backend."""
    if (raising := raising_of(module, extensions)) is None:
        return passes
    others = [
        each for each in (ONNX, *registry.targets(extensions)) if each.load_raising() is not raising
    ]
    foreign = tuple(kind for backend in others for kind in backend.load_passes())
    for index, each in enumerate(passes):
        if isinstance(each, foreign):
            return [*passes[:index], raising(), *passes[index:]]
    return passes


def run(
    module: ModuleOp,
    steps: Sequence[Step],
    extensions: Extensions,
    after_pass: AfterPass | None = None,
    log: RuleLog | None = None,
) -> None:
    """The program is verified after each pass of a plugin's, and at the end."""
    ctx = registry.make_context(extensions)
    strict = any(step.options.strict for step in steps)
    with in_effect(extensions), watching(log), _refusing_narrowing(strict):
        for each, options, _ in steps:
            if log:
                log.pass_name = each.name
            with blaming_plugins(extensions, f"running the pass {each.name}"), in_force(options):
                each.apply(ctx, module)
            if not type(each).__module__.startswith("pycomp."):
                verify_after(each.name, module)
            if after_pass:
                after_pass(each.name, module)
        if steps:
            verify_after(steps[-1].names[-1], module)


def require_nodes(module: ModuleOp, names: Sequence[str]) -> None:
    """Refuse unknown node names up front: by the time a pass runs, a real node may be gone."""
    ops = program.operations(program.body(module)) if names else ()
    known = dict.fromkeys(node.name for op in ops for node in program.nodes_of(op))
    if unknown := [unknown_name("node", name, known) for name in names if name not in known]:
        gone = "Nodes that compute nothing at run time, such as Identity, are removed on import."
        raise CompileError(*(replace(each, hint=f"{each.hint} {gone}".strip()) for each in unknown))


def verify_after(name: str, module: ModuleOp) -> None:
    try:
        verify(module)
    except CompileError as error:
        blame = Diagnostic(f"the pass {name} left IR that does not verify", code="invalid-ir")
        raise CompileError(blame, *error.diagnostics) from None


@contextmanager
def _refusing_narrowing(strict: bool) -> Iterator[None]:
    with collect_warnings() as warnings:
        yield
    if strict and (narrowings := [each for each in warnings if each.code == "narrowing"]):
        hint = "Without --strict this is a warning."
        raise CompileError(*(replace(each, hint=hint) for each in narrowings))
    for warning in warnings:
        warn(warning)
