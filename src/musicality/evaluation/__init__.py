"""Score any tracker against annotations, and say why it is wrong. See docs/evaluation.md."""

from musicality.evaluation.result import Evaluation
from musicality.evaluation.run import evaluate

__all__ = ["Evaluation", "evaluate"]
