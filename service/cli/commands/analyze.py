"""`oneshot analyze`: report the in-place decisions and their reasons, without rewriting the IR."""

import os
import sys
from argparse import ArgumentParser, Namespace
from codecs import BOM_UTF8
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from analysis.driver.pipeline import (
    is_worth_parallel_trials,
    run_analysis,
    run_bufferization,
    run_parallel_trials,
)
from analysis.driver.request import CompileRequest
from analysis.interface.options import BufferizationOptions
from analysis.interface.yield_mismatch import YIELD_NOT_EQUIVALENT
from analysis.report.messages import format_count
from analysis.report.text import render_finding, render_report
from ir.core.diagnostics import IRError, truncate_text
from service.cli.commands.inputs import (
    add_program_arguments,
    read_compile_request,
    report_ir_errors,
)
from service.cli.files import (
    check_output_paths,
    read_bytes,
    should_use_color,
    write_json,
    write_text,
)
from service.cli.forked_call import start_forked_call
from service.cli.source_files import SourceFiles
from service.process import UserError

if TYPE_CHECKING:
    from analysis.report.schema import Report

FAILURE_EXIT_CODE = 1


def configure_parser(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("text", "json", "mlir", "html"),
        default="text",
        help="the findings, the full report, the IR with MLIR's annotations, or a web page",
    )
    parser.add_argument("-o", "--output", metavar="OUT", help="the output file")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--fix", action="store_true", help="apply the safe edits to FILE, or to OUT")
    mode.add_argument("--diff", action="store_true", help="show what `--fix` would change")
    mode.add_argument(
        "--value",
        metavar="[@FUNCTION:]%NAME",
        help="show one value's uses, its aliases, and how it gets its buffer type",
    )
    add_program_arguments(parser)


def run_command_line(arguments: Namespace) -> int:
    if (arguments.fix or arguments.diff) and arguments.format != "text":
        raise UserError("`--fix` and `--diff` cannot be used with `--format`")
    if arguments.value is not None and arguments.format not in ("text", "json"):
        raise UserError("`--value` can be shown only as text or json")
    job = read_compile_request(arguments, BufferizationOptions(test_analysis_only=True))
    if not _is_in_place_fix(arguments):
        check_output_paths({"-o": arguments.output or "-"})
    with report_ir_errors(job.source):
        if arguments.fix or arguments.diff:
            _run_autofix(job, arguments)
        elif arguments.value is not None:
            _write_value_report(job, arguments.value, arguments.format, arguments.output or "-")
        else:
            _write_report(job, arguments.format, arguments.output or "-")
    return 0


def _is_in_place_fix(arguments: Namespace) -> bool:
    if not arguments.fix or arguments.file == "-" or arguments.output == "-":
        return False
    output = arguments.output or arguments.file
    return os.path.exists(output) and os.path.samefile(arguments.file, output)


def _check_editable(path: str) -> None:
    hint = "use `-o` to write the result to another file"
    if not os.path.isfile(path):
        raise UserError(f"cannot fix '{path}' in place: it is not a regular file; {hint}")
    if (link_count := os.stat(path).st_nlink) > 1:
        raise UserError(f"cannot fix '{path}' in place: it has {link_count} hard links; {hint}")


def _write_report(job: CompileRequest, format: str, output: str) -> None:
    if format == "mlir":
        write_text(output, _annotate_program(job))
        return
    report = _analyze_on_two_cores(job, list_decisions=format != "text")
    if format == "json":
        write_json(output, report)
    elif format == "html":
        from service.explorer.standalone import render_standalone_page  # noqa: PLC0415 (start-up counts)

        write_text(output, [render_standalone_page(job, report)])
    else:
        read_line = SourceFiles(job.source.name).read_line
        write_text(output, [render_report(report, job.source, should_use_color(output), read_line)])


def _analyze_on_two_cores(job: CompileRequest, list_decisions: bool) -> Report:
    if not is_worth_parallel_trials(len(job.source.text)):
        return run_analysis(job, list_decisions=list_decisions).report
    with start_forked_call(lambda: run_parallel_trials(job)[0]) as wait:
        return run_analysis(job, list_decisions=list_decisions, wait_for_outcomes=wait).report


def _annotate_program(job: CompileRequest) -> list[str]:
    """Return the annotated IR of `job`, and report each loop that MLIR rejects on stderr."""
    job = job._replace(options=job.options._replace(test_analysis_only=True))
    with suppress(IRError):  # Only then is a report needed. Any other error recurs below.
        return run_bufferization(job, report=False).text_chunks
    result = run_analysis(job, confirm_fixes=False)
    read_line = SourceFiles(job.source.name).read_line
    for finding in result.report["findings"]:
        if finding["code"] == YIELD_NOT_EQUIVALENT:
            print(render_finding(finding, job.source, False, read_line=read_line), file=sys.stderr)
    return result.text_chunks


def _write_value_report(job: CompileRequest, query: str, format: str, output: str) -> None:
    from analysis.report.value_text import find_values, render_value  # noqa: PLC0415

    report = run_analysis(job, confirm_fixes=False).report
    function, _, name = query.rpartition(":")
    name = "%" + name.removeprefix("%")
    value_indices = find_values(report, name, function.removeprefix("@") or None)
    if not value_indices:
        from difflib import get_close_matches  # noqa: PLC0415

        nearest = get_close_matches(name, {value["name"] for value in report["values"]}, 1)
        hint = f"; did you mean `{nearest[0]}`?" if nearest and nearest != [name] else ""
        raise UserError(f"no tensor is named `{truncate_text(query)}`{hint}")
    if format == "json":
        write_json(output, [_create_value_entry(report, index) for index in value_indices])
    else:
        use_color = should_use_color(output)
        write_text(
            output,
            ["\n".join(render_value(report, n, job.source, use_color) for n in value_indices)],
        )


def _create_value_entry(report: Report, index: int) -> dict[str, Any]:
    """Return `report["values"][index]` as a standalone entry, with names in place of indices."""
    from analysis.report.value_text import get_aliases, get_invocation_stack  # noqa: PLC0415

    values = report["values"]
    equivalent, others = get_aliases(values, index)
    entry = {key: field for key, field in values[index].items() if key != "parent"}
    return entry | {
        "sources": [values[source]["name"] for source in values[index]["sources"]],
        "stack": [value["name"] for value in get_invocation_stack(values, index)],
        "equivalent": [value["name"] for value in equivalent],
        "may_alias": [value["name"] for value in others],
    }


def _run_autofix(job: CompileRequest, arguments: Namespace) -> None:
    from analysis.driver.autofix import apply_safe_fixes  # noqa: PLC0415

    result = apply_safe_fixes(job)
    byte_order_mark = ""
    if arguments.file != "-" and os.path.isfile(arguments.file):
        data = read_bytes(arguments.file)
        if data.removeprefix(BOM_UTF8) != job.source.text.encode():
            raise UserError(f"'{arguments.file}' changed while it was analyzed; run this again")
        byte_order_mark = "\ufeff" * data.startswith(BOM_UTF8)
    old, new = (byte_order_mark + source.text for source in (job.source, result.source))
    if arguments.diff:
        from service.cli.unified_diff import generate_unified_diff  # noqa: PLC0415

        write_text(arguments.output or "-", list(generate_unified_diff(old, new, job.source.name)))
    elif result.fix_count or arguments.output is not None or arguments.file == "-":
        if _is_in_place_fix(arguments):
            _check_editable(arguments.file)
        write_text(arguments.output or arguments.file, [new])
    message = "no safe edit was found"
    if result.fix_count:
        verb = "would apply" if arguments.diff else "applied"
        message = (
            f"{verb} {format_count(result.fix_count, 'safe edit')}: "
            f"copies {result.before.copies} -> {result.after.copies}, "
            f"allocations {result.before.allocations} -> {result.after.allocations}"
        )
    if not result.is_complete:
        message += "; the search reached its limit, so more safe edits may remain"
    print(f"oneshot: {message}", file=sys.stderr)
