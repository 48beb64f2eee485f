"""Renders the difference between two programs, for a terminal or as Markdown."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, cast

from analysis.interface.soundness_fixes import MISCOMPILE_DESCRIPTIONS
from analysis.report.messages import format_bytes, format_count, format_total
from analysis.report.origins import LineReader
from analysis.report.text import BOLD, colorize, render_finding, render_warning
from ir.core.diagnostics import Source, replace_unprintable, truncate_text

if TYPE_CHECKING:
    from analysis.report.schema import Diff, Finding, ResizedFinding, Summary

# These limits keep the Markdown within the 65,536 characters of a GitHub comment.
_MAX_EXPLAINED_COPIES: Final = 5
_MAX_EXPLAINED_OTHERS: Final = 3
_MAX_LISTED_COPIES: Final = 20
_BACKTICK_RUN: Final = re.compile("`+")


def render_diff(
    diff: Diff, old: Source, new: Source, use_color: bool, read_line: LineReader | None = None
) -> str:
    """Explain the costliest added copies, and list every change and the totals."""
    parts = _render_explanations(diff, new, use_color, read_line)
    lines = [
        replace_unprintable(
            f"{change:8} {_format_position(finding, source)}: "
            f"`{finding['code']}`, {_format_size_change(finding)}"
        )
        for change, findings, source in _get_sections(diff, old, new)
        for finding in findings
    ]
    if lines:
        parts.append("\n".join(lines) + "\n")
    totals = [
        f"{name}: {before} -> {after}"
        for name, before, after in _get_totals(diff)
        if before != after
    ]
    parts.append("\n".join([colorize(_format_verdict(diff), BOLD, use_color), *totals]) + "\n")
    return "\n".join(parts)


def render_markdown_diff(
    diff: Diff, old: Source, new: Source, read_line: LineReader | None = None
) -> str:
    """Render `diff` for a pull request. Text from the programs appears only as code."""
    lines = [f"### oneshot: {_format_verdict(diff)}", ""]
    lines += [f"| | {_format_code(old.name)} | {_format_code(new.name)} |", "|---|--:|--:|"]
    lines += [f"| {name} | {before} | {after} |" for name, before, after in _get_totals(diff)]
    rows: list[str] = []
    for change, findings, source in _get_sections(diff, old, new):
        for finding in findings[:_MAX_LISTED_COPIES]:
            cells = [
                _format_position(finding, source),
                finding["code"],
                _format_size_change(finding),
            ]
            rows.append(f"| {change} | {' | '.join([_format_code(cell) for cell in cells])} |")
        if len(findings) > _MAX_LISTED_COPIES:
            rows.append(f"| {change} | and {len(findings) - _MAX_LISTED_COPIES} more | | |")
    if rows:
        lines += ["", "| Copy | Source | Cause | Size |", "|---|---|---|--:|", *rows]
    for explanation in _render_explanations(diff, new, False, read_line):
        fence = _create_fence(explanation, 3)
        lines += ["", f"{fence}text", explanation + fence]
    return "\n".join(lines) + "\n"


def _render_explanations(
    diff: Diff, new: Source, use_color: bool, read_line: LineReader | None
) -> list[str]:
    """Render the first added warnings, added copies and grown layout findings of `diff`."""
    warnings = diff["added_warnings"][:_MAX_EXPLAINED_OTHERS]
    findings = diff["added"][:_MAX_EXPLAINED_COPIES]
    if "bytes_moved" in diff["regressions"]:
        findings.extend(diff["grown_layout_findings"][:_MAX_EXPLAINED_OTHERS])
    return [render_warning(warning, new, use_color) for warning in warnings] + [
        render_finding(finding, new, use_color, read_line=read_line) for finding in findings
    ]


def _get_sections(
    diff: Diff, old: Source, new: Source
) -> list[tuple[str, Sequence[Finding], Source]]:
    return [
        ("added", diff["added"], new),
        ("resized", diff["changed"], new),
        ("removed", diff["removed"], old),
    ]


def _format_verdict(diff: Diff) -> str:
    counts = [
        f"{format_count(count, 'copy')} {change}"
        for change, count in [
            ("added", len(diff["added"])),
            ("resized", len(diff["changed"])),
            ("removed", len(diff["removed"])),
        ]
        if count
    ]
    if "bytes_moved" in diff["regressions"] and diff["grown_layout_findings"]:
        counts.append("more bytes moved")
    if warnings := diff["added_warnings"]:
        has_miscompile = any(warning["code"] in MISCOMPILE_DESCRIPTIONS for warning in warnings)
        counts.append("more miscompile warnings" if has_miscompile else "more warnings")
    verdict = "not worse"
    if changed := diff["changed_factors"]:
        verdict = "could not compare"
        line = changed[0]["line"]
        counts.append(f"{format_count(len(changed), 'unknown factor')} changed (line {line})")
    if unmeasured := diff["added_unmeasured_ops"]:
        verdict = "could not compare"
        ops, line = format_count(len(unmeasured), "unknown op"), unmeasured[0]["line"]
        counts.append(f"{ops} on buffers added or changed (line {line})")
    return f"{'worse' if diff['regressed'] else verdict}: {', '.join(counts) or 'same copies'}"


def _get_totals(diff: Diff) -> list[tuple[str, str, str]]:
    """Return the name, the old value and the new value of each total."""
    old, new = _format_summary(diff["old_summary"]), _format_summary(diff["new_summary"])
    if old["moved"] == old["copied"] and new["moved"] == new["copied"]:
        del old["moved"]
    return [(name, old[name], new[name]) for name in old]


def _format_summary(summary: Summary) -> dict[str, str]:
    peak_bytes = summary["peak_bytes"]
    return {
        "copies": str(summary["copies"]),
        "copied": format_total(summary["bytes_copied"], summary["dynamic_copies"] > 0),
        "moved": format_total(summary["bytes_moved"], summary["has_dynamic_moves"]),
        "allocations": str(summary["allocations"]),
        "peak": format_total(peak_bytes or 0, peak_bytes is None),
    }


def _format_position(finding: Finding, source: Source) -> str:
    origin = finding["origin"]
    position = f"{source.name}:{finding['line']}"
    return position if origin is None else f"{origin['file']}:{origin['line']} ({position})"


def _format_size_change(finding: Finding) -> str:
    size = _format_size(finding["bytes"], finding["formula"])
    if "old_bytes" not in finding:
        return size
    resized = cast("ResizedFinding", finding)
    return f"{_format_size(resized['old_bytes'], resized['old_formula'])} -> {size}"


def _format_size(byte_count: int | None, formula: str | None) -> str:
    if byte_count is None:
        return f"{truncate_text(formula or '?')} bytes"
    return format_bytes(byte_count)


def _create_fence(text: str, min_length: int) -> str:
    """Return a run of backticks that is longer than any in `text`."""
    return "`" * max([min_length, *[len(run) + 1 for run in _BACKTICK_RUN.findall(text)]])


def _format_code(text: str) -> str:
    """Return `text` as a code span for a table cell, in which no markup takes effect."""
    # Renderers disagree on whether `\\|` ends a cell, so no backslash may precede the escape.
    text = replace_unprintable(truncate_text(text, 300)).replace("\\|", "\\ |").replace("|", "\\|")
    fence = _create_fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
