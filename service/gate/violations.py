"""Creates violations from the entries of a report."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

from analysis.report.messages import format_bytes
from analysis.report.overview_text import describe_live_buffer
from service.gate.rules import RULES

if TYPE_CHECKING:
    from analysis.report.schema import (
        BufferCost,
        LayoutFinding,
        LiveBuffer,
        MiscompileWarning,
        UnmeasuredOp,
    )
    from service.server.schemas.check import BlamedCopy, Violation

_MAX_BLAMED_COPIES = 10


class ViolationError(Exception):
    """Ends the check of a file, whose only result is `violation`."""

    def __init__(self, violation: Violation) -> None:
        super().__init__(violation["message"])
        self.violation = violation


def create_violation(
    code: str, message: str, at: Mapping[str, Any] | None = None, **details: Any
) -> Violation:
    """Create a violation at the function, line and column of `at`, an entry of the report."""
    location = {
        key: at[key] for key in ("function", "line", "column", "origin") if at and at.get(key)
    }
    defaults: Violation = {
        "code": code,
        "message": message,
        "checked": RULES[code].checked,
        "warning": None,
        "function": None,
        "line": 1,
        "column": 1,
        "origin": None,
        "limit": None,
        "actual": None,
        "copies": [],
        "notes": [],
    }
    return cast("Violation", {**defaults, **location, **details})


def _create_note(code: str, message: str, at: Mapping[str, Any]) -> BlamedCopy:
    return {
        "code": code,
        "message": message,
        "line": at["line"],
        "column": at["column"],
        "origin": at.get("origin"),
    }


def create_copy_violation(
    code: str, message: str, copies: Iterable[BufferCost | LayoutFinding], **details: Any
) -> Violation:
    """Create a violation at the costliest of `copies`. A dynamic cost ranks above a static one."""
    ranked = sorted(copies, key=lambda copy: (copy["bytes"] is not None, -(copy["bytes"] or 0)))
    blamed = [
        _create_note(copy["code"], copy["message"], copy) for copy in ranked[:_MAX_BLAMED_COPIES]
    ]
    return create_violation(code, message, ranked[0] if ranked else None, copies=blamed, **details)


def create_buffer_note(code: str, buffer: LiveBuffer) -> BlamedCopy:
    message = f"live at the peak: {format_bytes(buffer['bytes'])}, {describe_live_buffer(buffer)}"
    return _create_note(code, message, buffer)


def create_invalid_ir_violation(diagnostics: Sequence[Mapping[str, Any]]) -> Violation:
    """Create a violation for the first error of `diagnostics`, with the notes that follow it."""
    error, *others = diagnostics
    notes = [
        _create_note("invalid-ir", note["message"], note)
        for note in takewhile(lambda diagnostic: diagnostic["severity"] == "note", others)
    ]
    return create_violation("invalid-ir", error["message"], error, notes=notes)


def group_by_function[Entry: (BufferCost, LayoutFinding, MiscompileWarning, UnmeasuredOp)](
    entries: Iterable[Entry],
) -> dict[str, list[Entry]]:
    """Group `entries` by function name. Those outside every function have the empty name."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry["function"] or "", []).append(entry)
    return groups
