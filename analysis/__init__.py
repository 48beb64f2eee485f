"""One-Shot Bufferization: the analysis, the rewrite, the passes around them and the report."""

# For a fast start-up; see `ir/__init__.py`.
# ruff: noqa: F401
from analysis import bufferize, driver, interface, models, one_shot, report
from analysis.models import declared
from analysis.report import costs, fixes
