"""Renders the report for a terminal, in the style of rustc."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, cast, final

from analysis.interface.layout_codes import LayoutCode
from analysis.interface.soundness_fixes import MISCOMPILE_DESCRIPTIONS, get_warning_note
from analysis.interface.yield_mismatch import YIELD_NOT_EQUIVALENT
from analysis.report.findings import create_fix_entry
from analysis.report.messages import format_bytes, format_count, format_total
from analysis.report.origins import LineReader, format_origin, format_source_line
from analysis.report.overview_text import render_origin_totals, render_peak_memory
from ir.core.diagnostics import Source, replace_unprintable

if TYPE_CHECKING:
    from analysis.report.schema import (
        Advice,
        Attribution,
        BufferCost,
        Finding,
        Fix,
        MiscompileWarning,
        Position,
        Report,
        StepSaving,
        UnknownOp,
    )


WARNING: Final = "1;33"
ERROR: Final = "1;31"
BOLD: Final = "1"
_GUTTER_STYLE: Final = "1;34"
_HELP_STYLE: Final = "1;32"
_DECLARATION_HELP: Final = (
    "declare what the unknown ops read, write and alias: `oneshot draft-models FILE` drafts the "
    "declarations for `--models`"
)
_EXCERPT_WIDTH: Final = 100
# A longer line keeps its start, which names the op, and the text before the label.
_PREFIX_WIDTH: Final = 44
_CONTEXT_WIDTH: Final = 16
_MAX_LAYOUT_FINDINGS: Final = 3


@final
class SourceLabel:
    """A message under `length` characters of the source text."""

    def __init__(self, line: int, column: int, length: int, message: str) -> None:
        self.line = line
        self.column = column
        self.length = length
        self.message = message


def colorize(text: str, style: str, use_color: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if use_color and text else text


def render_report(
    report: Report, source: Source, use_color: bool, read_line: LineReader | None = None
) -> str:
    """Render `report`. `read_line` supplies the lines of the files that its origins name."""
    parts = [render_warning(warning, source, use_color) for warning in report["warnings"]]
    copies: int = report["summary"]["copies"]
    advice = [entry for entry in report["advice"] if _is_rendered_once(entry)]
    deferred = {entry["description"] for entry in advice}
    for finding in report["findings"]:
        fixes = _defer_fixes(finding["fixes"], deferred)
        if finding["origin"] is not None and any(fix["saving"] for fix in fixes):
            # General advice on editing IR adds nothing to a confirmed fix for generated IR.
            fixes = [fix for fix in fixes if fix["edits"] or fix["options"] or fix["saving"]]
        parts.append(
            render_finding({**finding, "fixes": fixes}, source, use_color, copies, read_line)
        )
    help_lines = [_render_advice(entry, report, use_color) for entry in advice]
    layout_advice: dict[str, None] = {}
    for layout_finding in report["layout_findings"][:_MAX_LAYOUT_FINDINGS]:
        shown = layout_finding.copy()
        shown["fixes"] = [fix for fix in layout_finding["fixes"] if not fix["options"]]
        parts.append(render_finding(shown, source, use_color, copies, read_line))
        for fix in layout_finding["fixes"]:
            if fix["options"]:
                layout_advice[fix["description"] + _format_fix_status(fix, copies, False)] = None
    title = colorize("help", _HELP_STYLE, use_color)
    help_lines += [f"{title}: for a transposition or broadcast: {text}\n" for text in layout_advice]
    parts += _render_unbufferized_ops(report, source, use_color)
    error = report.get("rewrite_error")
    if error is not None:
        block = _create_unlabeled_block("error", ERROR, error["message"], error, source, use_color)
        block.add_remark(
            "note", "the rewrite fails, so the costs cover the analysis's decisions alone"
        )
        parts.append(block.render())
    parts += [
        _render_snapshots(report),
        render_origin_totals(report, read_line),
        render_peak_memory(report, read_line),
        "".join(help_lines),
        render_totals(report, use_color),
    ]
    return "\n".join([part for part in parts if part])


def _render_snapshots(report: Report) -> str:
    if "snapshots" not in report:
        return ""
    from analysis.report.changes.timeline_text import render_timeline  # noqa: PLC0415 (start-up)

    return render_timeline(report["snapshots"])


def _render_unbufferized_ops(report: Report, source: Source, use_color: bool) -> list[str]:
    """Render one note for each op that stays on tensors, unknown op name, or front end dialect."""
    unknown_ops = {entry["op"]: entry for entry in report["unknown_ops"]}
    frontend_dialects = {advice["dialect"] for advice in report["lowering_advice"]}
    rendered_names: set[str] = set()
    blocks: list[DiagnosticBlock] = []
    for left in report["left_on_tensors"]:
        name = left["op"]
        if name in rendered_names or name.partition(".")[0] in frontend_dialects:
            continue
        message = f"`{name}` stays on tensors: {left['reason']}"
        blocks.append(_create_unlabeled_block("note", BOLD, message, left, source, use_color))
        if name in unknown_ops:
            rendered_names.add(name)
            blocks[-1].add_remark("note", _format_guess(unknown_ops[name]))
    if blocks and rendered_names:
        blocks[-1].add_remark("help", _DECLARATION_HELP)
    for unmeasured in report["unmeasured_ops"]:
        if (name := unmeasured["op"]) not in rendered_names:
            rendered_names.add(name)
            message = f"`{name}` is an unknown op on buffers, so what it copies is not counted"
            block = _create_unlabeled_block("note", BOLD, message, unmeasured, source, use_color)
            block.add_remark("help", "declare it in `--models`, with `stored_to` if it copies")
            blocks.append(block)
    for advice in report["lowering_advice"]:
        message = f"the program still has `{advice['dialect']}` ops, whose costs are not known"
        block = _create_unlabeled_block("warning", WARNING, message, advice, source, use_color)
        block.add_remark("help", f"lower it to linalg first: {advice['command']}")
        blocks.append(block)
    return [block.render() for block in blocks]


def _format_guess(entry: UnknownOp) -> str:
    subject = "it" if entry["count"] == 1 else f"each of these {entry['count']} ops"
    text = f"the analysis guesses that {subject} writes its operands and has read-only results"
    costs = [
        format_count(len(indices), noun)
        for indices, noun in ((entry["copies"], "copy"), (entry["allocations"], "allocation"))
        if indices
    ]
    return text + (f"; this affects {' and '.join(costs)}" if costs else "")


def _is_rendered_once(advice: Advice) -> bool:
    """Return whether `advice` follows the findings, instead of being part of its only finding."""
    return advice["mlir_opt_flags"] is None or len(advice["findings"]) > 1


def _defer_fixes(fixes: list[Fix], deferred: set[str]) -> list[Fix]:
    """Drop the `fixes` whose description is in `deferred`. Keep only the names of MLIR's."""
    kept: list[Fix] = []
    for fix in fixes:
        if fix["description"] not in deferred:
            kept.append(fix)
        elif fix["mlir_opt_flags"] is not None:
            reference = create_fix_entry(fix["description"].partition(",")[0] + "; see below")
            kept.append({**reference, "options": fix["options"], "safe": True})
    return kept


def _render_advice(advice: Advice, report: Report, use_color: bool) -> str:
    findings = [report["findings"][index] for index in advice["findings"]]
    codes = dict.fromkeys(
        [
            "allocations" if finding["allocations"] else f"`{finding['code']}`"
            for finding in findings
        ]
    )
    status = _format_fix_status(advice, report["summary"]["copies"], False)
    text = replace_unprintable(f"for {', '.join(codes)}: {advice['description']}{status}")
    flags = advice["mlir_opt_flags"]
    command = "" if flags is None else f"      mlir-opt {replace_unprintable(flags)}\n"
    return f"{colorize('help', _HELP_STYLE, use_color)}: {text}\n{command}"


def render_finding(
    finding: Finding | BufferCost,
    source: Source,
    use_color: bool,
    copies: int = -1,
    read_line: LineReader | None = None,
) -> str:
    """Render `finding`. `copies` is the program's copy count, or -1 if unknown."""
    only_allocates = "allocations" in finding and bool(cast("Finding", finding)["allocations"])
    kind, style = (
        ("note", BOLD) if only_allocates or finding["code"] in LayoutCode else ("warning", WARNING)
    )
    if finding["code"] == YIELD_NOT_EQUIVALENT:
        kind, style = "error", ERROR
    block = DiagnosticBlock(f"{kind}[{finding['code']}]", style, finding["message"], use_color)
    if only_allocates and finding["origin"] and not any(fix["safe"] for fix in finding["fixes"]):
        # In generated IR, the details of an allocation without a fix give the user nothing to do.
        block.add_excerpt(source, finding, [])
        block.add_remark("note", f"from {format_origin(finding['origin'])}")
        return block.render()
    labels = [
        SourceLabel(label["line"], label["column"], label["length"], label["message"])
        for label in finding["labels"]
    ]
    block.add_excerpt(source, finding, labels)
    _add_origin_notes(block, finding, read_line)
    for note in cast("Finding", finding).get("notes", []):
        block.add_remark("note", note)
    for fix in finding["fixes"]:
        block.add_remark(
            "help", fix["description"] + _format_fix_status(fix, copies, only_allocates)
        )
    return block.render()


def _add_origin_notes(
    block: DiagnosticBlock, finding: Finding | BufferCost, read_line: LineReader | None
) -> None:
    """Add a note for the source line of `finding`, and for each other line that a label is from."""
    attributions: list[tuple[str, Attribution]] = [("", finding)]
    attributions += [(f"the {label['role']} is ", label) for label in finding["labels"]]
    shown: set[tuple[str, int]] = set()
    for subject, attribution in attributions:
        origin, scope = attribution["origin"], attribution["origin_scope"]
        if origin is None:
            if scope and (not subject or scope != finding["origin_scope"]):
                block.add_remark("note", f"{subject}from `{scope}`")
        elif (origin["file"], origin["line"]) not in shown:
            shown.add((origin["file"], origin["line"]))
            scope = scope or origin.get("function")
            suffix = f", in `{scope}`" if scope else ""
            block.add_remark("note", f"{subject}from {format_origin(origin)}{suffix}")
            block.add_continuation(format_source_line(read_line, origin["file"], origin["line"]))


def render_warning(warning: MiscompileWarning, source: Source, use_color: bool) -> str:
    title = f"warning[{warning['code']}]"
    block = _create_unlabeled_block(
        title, WARNING, warning["message"], warning, source, use_color, warning["length"]
    )
    block.add_remark("note", get_warning_note(warning["code"]))
    return block.render()


def render_totals(report: Report, use_color: bool) -> str:
    summary = report["summary"]
    text = format_count(summary["copies"], "copy")
    text += _format_size(summary["bytes_copied"], summary["dynamic_copies"])
    text += ", " + format_count(summary["allocations"], "allocation")
    text += _format_size(summary["bytes_allocated"], summary["dynamic_allocations"])
    if report["layout_findings"]:
        text += f", {format_total(summary['bytes_moved'], summary['has_dynamic_moves'])} moved"
    if report["warnings"]:
        only_miscompiles = all(
            warning["code"] in MISCOMPILE_DESCRIPTIONS for warning in report["warnings"]
        )
        noun = "miscompile warning" if only_miscompiles else "warning"
        text += ", " + format_count(len(report["warnings"]), noun)
    lines = [colorize(text, BOLD, use_color), *_format_savings_table(report.get("savings", []))]
    guessed_count = len({index for entry in report["unknown_ops"] for index in entry["copies"]})
    if guessed_count:
        verb = "depends" if guessed_count == 1 else "depend"
        lines.append(f"{format_count(guessed_count, 'copy')} {verb} on guesses about unknown ops")
    fixable = [
        finding
        for finding in report["findings"]
        if any(fix["safe"] and fix["edits"] for fix in finding["fixes"])
    ]
    if fixable:
        lines.append(
            f"`--fix` applies {format_count(len(fixable), 'safe edit')}; `--diff` shows how"
        )
    codes = [warning["code"] for warning in report["warnings"][:1]]
    codes += [finding["code"] for finding in report["findings"][:1]]
    if codes:
        lines.append(f"`oneshot explain {codes[0]}` says more")
    return "\n".join(lines) + "\n"


def _format_size(known_bytes: int, dynamic_count: int) -> str:
    if not known_bytes and not dynamic_count:
        return ""
    return f" ({format_total(known_bytes, dynamic_count > 0)})"


def _format_savings_table(rows: Sequence[StepSaving]) -> list[str]:
    """Return the lines of a table of the `rows` that have a nonzero saving."""
    cells: list[list[str]] = []
    for row in rows:
        totals = [row["copies"], row["bytes_copied"], row["allocations"], row["bytes_allocated"]]
        if any(totals):
            cells.append([row["step"], *[f"{total:,}" for total in totals]])
    header = ["saved by", "copies", "bytes copied", "allocations", "bytes allocated"]
    table = [header, *cells] if cells else []
    return [
        f"  {row_cells[0]:22}" + "".join([f"{cell:>17}" for cell in row_cells[1:]])
        for row_cells in table
    ]


def _format_fix_status(fix: Fix, copies: int, only_allocates: bool) -> str:
    """Return the suffix that states whether `fix` is safe and what it saves."""
    saving = fix["saving"]
    if saving is None:
        return " (not confirmed)" if not fix["safe"] and (fix["edits"] or fix["options"]) else ""
    if saving["allocations"] > 0 and (only_allocates or not saving["copies"]):
        saving_text = f"saves {format_count(saving['allocations'], 'allocation')}"
    elif saving["copies"] and copies >= 0:
        verb = "becomes" if copies == 1 else "become"
        saving_text = f"{format_count(copies, 'copy')} {verb} {copies - saving['copies']}"
    elif saving["copies"]:
        saving_text = f"saves {format_count(saving['copies'], 'copy')}"
    else:
        saving_text = "the copies get smaller"
    if saving["bytes_copied"] > 0 and saving["copies"] != copies and not only_allocates:
        saving_text += f", {format_bytes(saving['bytes_copied'])} less copied"
    return f" ({'safe' if fix['safe'] else 'changes the contract'}: {saving_text})"


@final
class DiagnosticBlock:
    """A headline, an excerpt with labels, and remarks."""

    def __init__(self, title: str, style: str, message: str, use_color: bool) -> None:
        self._style = style
        self._use_color = use_color
        self._margin = " "
        self._has_remarks = False
        headline = colorize(f": {replace_unprintable(message)}", BOLD, use_color)
        self._lines: list[str] = [colorize(title, style, use_color) + headline]

    def add_excerpt(
        self, source: Source, position: Position, labels: Sequence[SourceLabel]
    ) -> None:
        """Add the source lines of `labels`. The first label at `position` is the primary one."""
        by_line: dict[int, list[SourceLabel]] = {}
        for label in labels:
            by_line.setdefault(label.line, []).append(label)
        line_and_column = position["line"], position["column"]
        primary_label = next(
            (
                candidate
                for candidate in labels
                if (candidate.line, candidate.column) == line_and_column
            ),
            None,
        )
        self._margin = " " * len(str(max(by_line, default=0)))
        arrow = self._margin + self._colorize_gutter("-->")
        self._lines += [
            f"{arrow} {replace_unprintable(source.name)}:{line_and_column[0]}:{line_and_column[1]}",
            self._format_row("", ""),
        ]
        previous = 0
        for line in sorted(by_line):
            if previous and line > previous + 1:
                self._lines.append(self._colorize_gutter("..."))
            self._add_labeled_line(source, line, by_line[line], primary_label)
            previous = line

    def add_remark(self, kind: str, text: str) -> None:
        if not self._has_remarks and self._lines[-1] != self._format_row("", ""):
            self._lines.append(self._format_row("", ""))
        self._has_remarks = True
        title = colorize(kind, _HELP_STYLE if kind == "help" else BOLD, self._use_color)
        self._lines.append(
            f"{self._margin} {self._colorize_gutter('=')} {title}: {replace_unprintable(text)}"
        )

    def add_continuation(self, text: str) -> None:
        """Add `text` under the last remark, unless it is empty."""
        if text:
            self._lines.append(f"{self._margin}           {replace_unprintable(text)}")

    def render(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _add_labeled_line(
        self,
        source: Source,
        line: int,
        labels: list[SourceLabel],
        primary_label: SourceLabel | None,
    ) -> None:
        starts, index = source.get_line_offsets(), line - source.first_line
        start = starts[index]
        end = starts[index + 1] - 1 if index + 1 < len(starts) else len(source.text)
        first = last = -1  # The offsets of the displayed part of the line.
        prefix = ""
        for label in sorted(labels, key=lambda label: label.column):
            offset: int = start + label.column - 1
            length: int = min(label.length, _EXCERPT_WIDTH - _PREFIX_WIDTH - _CONTEXT_WIDTH)
            if offset + length > last:
                first = (
                    start if offset + length - start <= _EXCERPT_WIDTH else offset - _CONTEXT_WIDTH
                )
                head = min(_PREFIX_WIDTH, first - start)
                prefix = _sanitize_source_text(source.text[start : start + head]) + " ... " * (
                    first > start
                )
                last = min(end, first + _EXCERPT_WIDTH - head)
                code = _sanitize_source_text(source.text[first:last].rstrip("\r"))
                self._lines.append(
                    self._format_row(str(line), prefix + code + "..." * (last < end))
                )
            mark, style = ("^", self._style) if label is primary_label else ("-", _GUTTER_STYLE)
            note = f"{mark * max(length, 1)} {replace_unprintable(label.message)}".rstrip()
            indent = " " * _get_display_width(
                prefix + _sanitize_source_text(source.text[first:offset])
            )
            self._lines.append(
                self._format_row("", indent + colorize(note, style, self._use_color))
            )

    def _format_row(self, number: str, text: str) -> str:
        gutter = self._colorize_gutter(f"{number.rjust(len(self._margin))} |")
        return f"{gutter} {text}" if text else gutter

    def _colorize_gutter(self, text: str) -> str:
        return colorize(text, _GUTTER_STYLE, self._use_color)


def _create_unlabeled_block(
    title: str,
    style: str,
    message: str,
    position: Position,
    source: Source,
    use_color: bool,
    length: int = 1,
) -> DiagnosticBlock:
    block = DiagnosticBlock(title, style, message, use_color)
    block.add_excerpt(
        source, position, [SourceLabel(position["line"], position["column"], length, "")]
    )
    return block


def _sanitize_source_text(text: str) -> str:
    return replace_unprintable(text).replace("\t", "    ")


def _get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width  # noqa: PLC0415 (start-up counts)

    return sum([2 if east_asian_width(c) in "WF" else 0 if combining(c) else 1 for c in text])
