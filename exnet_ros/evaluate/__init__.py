"""Scoring detections against labels."""

from exnet_ros.evaluate.results import ClassScore, Evaluation, Matches
from exnet_ros.evaluate.rules import RULES, fitting_rule
from exnet_ros.evaluate.scoring import evaluate

__all__ = ["RULES", "ClassScore", "Evaluation", "Matches", "evaluate", "fitting_rule"]
