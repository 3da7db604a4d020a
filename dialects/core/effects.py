"""What an op does besides giving results, as its xDSL traits say."""

from functools import cache

from xdsl.ir import Operation
from xdsl.traits import (
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    NoMemoryEffect,
    get_effects,
    is_side_effect_free,
)

from pycomp.dialects.core.op import Op


def is_pure(op: Operation) -> bool:
    """Whether it neither reads nor writes state, so that it can be folded, merged and moved."""
    return _is_pure_kind(type(op)) or is_side_effect_free(op)


def is_removable(op: Operation) -> bool:
    """Whether the program needs it only for its results. Reading state leaves no trace."""
    if _is_removable_kind(type(op)):
        return True
    if op.has_trait(IsTerminator) or (effects := get_effects(op)) is None:
        return False
    return all(effect.kind is MemoryEffectKind.READ for effect in effects)


@cache
def _is_pure_kind(kind: type[Operation]) -> bool:
    """An `Op` has no effects but those that it declares."""
    declared = kind.get_traits_of_type(MemoryEffect)  # type: ignore[type-abstract]
    return issubclass(kind, Op) and all(isinstance(each, NoMemoryEffect) for each in declared)


@cache
def _is_removable_kind(kind: type[Operation]) -> bool:
    return _is_pure_kind(kind) and not kind.has_trait(IsTerminator)
