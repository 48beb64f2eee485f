"""`oneshot diff`: list the copies that one program adds to, removes from or resizes in another."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace

from analysis.driver.diff import measure_request
from analysis.report.changes.comparison import compare_measurements
from analysis.report.changes.diff_text import render_diff, render_markdown_diff
from service.cli.commands.inputs import (
    find_project,
    read_compile_request,
    read_program_text,
    report_ir_errors,
)
from service.cli.commands.option_flags import add_option_flags
from service.cli.files import check_output_paths, should_use_color, write_json, write_text
from service.cli.source_files import SourceFiles
from service.gate.policy import read_ignored_warnings
from service.process import UserError

FAILURE_EXIT_CODE = 2


def configure_parser(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 not worse, 1 worse, 2 could not compare."
    add = parser.add_argument
    add("old", metavar="OLD", help="the earlier program; `-` is standard input")
    add("file", metavar="NEW", help="the later program, whose `[tool.oneshot]` applies to both")
    add(
        "--format",
        choices=("text", "json", "markdown"),
        default="text",
        help="`markdown` suits a pull request",
    )
    add("-o", "--output", metavar="OUT", default="-", help="the output file")
    add = parser.add_argument_group("warnings", argument_default=SUPPRESS).add_argument
    add(
        "--fail-on-warning",
        action=BooleanOptionalAction,
        help="a new warning is worse; on by default",
    )
    add(
        "--ignore-warning",
        action="append",
        metavar="CODE",
        help="a new warning with this code is not worse",
    )
    add_option_flags(parser)


def run_command_line(arguments: Namespace) -> int:
    if arguments.old == arguments.file == "-":
        raise UserError("OLD and NEW cannot both be standard input")
    new_job = read_compile_request(arguments)
    ignored_warnings = read_ignored_warnings(find_project(arguments), vars(arguments))
    old_job = new_job._replace(source=read_program_text(arguments.old))
    output = arguments.output
    check_output_paths({"-o": output})
    with report_ir_errors(old_job.source):
        old = measure_request(old_job)
    with report_ir_errors(new_job.source):
        new = measure_request(new_job)
    diff = compare_measurements(old, new, ignored_warnings)
    read_line = SourceFiles(arguments.file).read_line
    if arguments.format == "json":
        write_json(output, diff)
    elif arguments.format == "markdown":
        write_text(output, [render_markdown_diff(diff, old_job.source, new_job.source, read_line)])
    else:
        use_color = should_use_color(output)
        write_text(
            output, [render_diff(diff, old_job.source, new_job.source, use_color, read_line)]
        )
    if diff["regressed"]:
        return 1
    return FAILURE_EXIT_CODE if diff["changed_factors"] or diff["added_unmeasured_ops"] else 0
