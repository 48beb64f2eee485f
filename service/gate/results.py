"""The result of checking one file, and totals over many."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from analysis.report.messages import format_count
from service.gate.discovery import STANDARD_INPUT

if TYPE_CHECKING:
    from analysis.report.schema import Report
    from service.gate.records import FileRecord
    from service.server.schemas.check import BlamedCopy, Violation

PASSED, FAILED, UNCHECKED = 0, 1, 2  # As exit statuses.
STATUS_NAMES = {PASSED: "passed", FAILED: "failed", UNCHECKED: "unchecked"}
_SUMMED_FIELDS = (
    "copies",
    "dynamic_copies",
    "bytes_copied",
    "bytes_moved",
    "allocations",
    "dynamic_allocations",
    "bytes_allocated",
)


class SourcePosition:
    """A line of the user's source code in the checkout."""

    def __init__(self, path: str, line: int, column: int, end_column: int, line_hash: str) -> None:
        self.path = path
        self.line = line
        self.column = column
        self.end_column = end_column
        self.line_hash = line_hash


class FileResult:
    def __init__(
        self, path: str, violations: list[Violation], report: Report | None = None
    ) -> None:
        """`report` is None if the file did not bufferize."""
        self.path = path
        self.violations = violations
        self.summary = None if report is None else report["summary"]
        self.findings = [] if report is None else report["findings"]
        self.record: FileRecord | None = None  # Set if the file has a baseline.
        self.accepted: list[
            Violation
        ] = []  # Regressions that are listed but do not fail the check.
        self.explanation = ""  # The findings, rendered with source excerpts.
        self.source_positions: dict[tuple[str, int], SourcePosition] = {}
        # For SARIF only.
        self.line_hashes: dict[int, str] = {}  # By line.
        self.end_columns: dict[tuple[int, int], int] = {}  # By line and column.

    @property
    def status(self) -> int:
        return max((FAILED if v["checked"] else UNCHECKED for v in self.violations), default=PASSED)

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STANDARD_INPUT else self.path

    def get_source_position(self, entry: Violation | BlamedCopy) -> SourcePosition | None:
        """Return the position of the origin of `entry`, if the checkout has that file."""
        origin = entry["origin"]
        return self.source_positions.get((origin["file"], origin["line"])) if origin else None

    def get_blamed_copies(self) -> list[BlamedCopy]:
        """Return each copy once, though it may exceed several budgets."""
        copies = (copy for violation in self.violations for copy in violation["copies"])
        return list({(c["code"], c["line"], c["column"], c["message"]): c for c in copies}.values())


def get_exit_status(results: list[FileResult]) -> int:
    return max((result.status for result in results), default=PASSED)


def compute_totals(results: list[FileResult]) -> dict[str, int]:
    statuses = [result.status for result in results]
    summaries: list[Mapping[str, Any]] = [
        result.summary for result in results if result.summary is not None
    ]
    return {
        "files": len(results),
        **{name: statuses.count(status) for status, name in STATUS_NAMES.items()},
        **{key: sum(summary[key] for summary in summaries) for key in _SUMMED_FIELDS},
    }


def format_totals(results: list[FileResult]) -> str:
    if not results:
        return "0 files: every path is excluded.\n"
    totals = compute_totals(results)

    def format_cost(noun: str, key: str, bytes_key: str) -> str:
        bound = "at least " if totals[f"dynamic_{key}"] else ""
        return f"{format_count(totals[key], noun)} of {bound}{totals[bytes_key]} bytes"

    labels = {"passed": "passed", "failed": "failed", "unchecked": "could not be checked"}
    statuses = ", ".join(f"{totals[key]} {label}" for key, label in labels.items() if totals[key])
    copies = format_cost("copy", "copies", "bytes_copied")
    allocations = format_cost("allocation", "allocations", "bytes_allocated")
    return f"{format_count(totals['files'], 'file')}: {statuses}. {copies}, {allocations}.\n"
