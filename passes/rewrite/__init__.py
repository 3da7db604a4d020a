"""Rules, the driver that applies them to a program, and the passes built on it."""

from pycomp.dialects.core import Emit
from pycomp.passes.rewrite.driver import Pipeline, RulePass, sweep
from pycomp.passes.rewrite.rules import Replacement, Rule, Rules

__all__ = ["Emit", "Pipeline", "Replacement", "Rule", "RulePass", "Rules", "sweep"]
