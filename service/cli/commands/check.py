"""`oneshot check`: the CI gate."""

# A local check of one file needs none of these imports, which would slow down its start-up.
# ruff: noqa: PLC0415

import os
import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable

from analysis.report.messages import format_count
from ir.core.diagnostics import replace_unprintable
from service.cli.commands.option_flags import add_option_flags
from service.cli.files import check_output_paths, should_use_color, write_text
from service.gate.checker import Checker, CheckTask
from service.gate.formats import FORMATS, format_diagnostic
from service.gate.plan import BaselineUsage, CheckPlan
from service.gate.results import UNCHECKED, FileResult, get_exit_status
from service.gate.settings import SETTINGS
from service.gate.violations import create_violation
from service.process import UserError, prepare_for_jobs

FAILURE_EXIT_CODE = UNCHECKED
_CONCURRENT_REQUESTS = 8


def configure_parser(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 clean, 1 over budget, 2 could not check."
    add = parser.add_argument
    add("paths", metavar="PATH", nargs="+", help="a file, a directory, a pattern or `-`")
    add("--format", choices=FORMATS, default="text", help="how the results are written")
    add("-o", "--output", metavar="OUT", default="-", help="the output file")
    add("--update-baseline", action="store_true", help="accept what these files copy now")
    add("--server", metavar="URL", help="send the work to a running service")
    add("-j", "--jobs", metavar="N", type=int, help="how many files are checked at once")
    add = parser.add_argument_group("the gate's settings", argument_default=SUPPRESS).add_argument
    for name, setting in SETTINGS.items():
        flag, help_text = "--" + name.replace("_", "-"), setting.help
        if isinstance(setting.default, bool):
            add(flag, action=BooleanOptionalAction, help=help_text)
        elif help_text is not None:
            action = "append" if setting.default == () else "store"
            add(flag, action=action, metavar=setting.metavar, help=help_text)
    add_option_flags(parser)


def run_command_line(arguments: Namespace) -> int:
    prepare_for_jobs()
    server = None
    if arguments.server is not None:
        from service.gate.server_checker import ServerChecker

        server = ServerChecker(arguments.server)
    is_updating = arguments.update_baseline
    plan = CheckPlan(arguments.paths, vars(arguments), is_updating)
    usages = plan.baseline_usages
    inputs = [task.path for task in plan.tasks] + [usage.baseline.path for usage in usages]
    check_output_paths({"-o": arguments.output}, inputs)

    use_color = should_use_color(arguments.output)
    checker = Checker(
        server,
        is_updating,
        use_color,
        needs_anchors=arguments.format == "sarif",
        releases_ir=len(plan.tasks) > 1,
    )
    checked = _run_tasks(checker, plan.tasks, _get_worker_count(arguments))
    results = plan.add_discovery_failures(checked)
    status = get_exit_status(results)
    for usage in usages:
        if is_updating:
            _update_baseline(usage, results, status)
        elif any(
            record and record.version == 1 for record in map(usage.baseline.get_record, usage.files)
        ):
            _print_note(
                f"the baseline '{usage.baseline.path}' has records of version 1, which cover only "
                "`memref.copy` and ignore calls; `--update-baseline` upgrades them"
            )
    if not is_updating:
        _print_accepted(results)
    write_text(arguments.output, list(FORMATS[arguments.format](results)))
    if arguments.output != "-":  # Keep the violations visible in the CI log.
        sys.stderr.writelines(FORMATS["concise"](results))
    return status


def _get_worker_count(arguments: Namespace) -> int:
    if arguments.jobs is None:
        return _CONCURRENT_REQUESTS if arguments.server else os.process_cpu_count() or 1
    if arguments.jobs < 1:
        raise UserError("`--jobs` must be at least 1")
    return int(arguments.jobs)


def _run_tasks(checker: Checker, tasks: list[CheckTask], worker_count: int) -> list[FileResult]:
    if len(tasks) < 2:  # A crash could fail no other file, so no worker process is needed.
        return list(map(checker, tasks))
    from contextlib import closing

    from service.gate.parallel import map_in_parallel
    from service.signals import unwind_on_termination

    worker_lost = create_violation("no-answer", "the worker process died")
    with unwind_on_termination(), closing(map_in_parallel(checker, tasks, worker_count)) as pairs:
        return [
            result or FileResult(task.path, [worker_lost])
            for task, result in _show_progress(pairs, len(tasks))
        ]


def _show_progress[Item](items: Iterable[Item], item_count: int) -> Iterable[Item]:
    if item_count < 2 or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    # `auto_refresh` would start a thread, and workers may be forked.
    console = Console(stderr=True)
    return track(items, "Checking", item_count, auto_refresh=False, console=console, transient=True)


def _update_baseline(usage: BaselineUsage, results: list[FileResult], status: int) -> None:
    """Write the baseline, and list on standard error what it now accepts."""
    subject, files = f"the baseline '{usage.baseline.path}'", set(usage.files)
    results = [result for result in results if result.path in files]
    if status == UNCHECKED:
        for result in results:
            result.accepted.clear()
        _print_note(f"{subject} is left as it was, since not everything could be checked")
        return
    usage.baseline.update({result.path: result.record for result in results}, usage.missing_files)
    _print_accepted(results)
    for key in usage.missing_files:
        _print_note(f"dropped the record of '{key}', which is no longer checked")
    _print_note(f"{subject} is up to date for {format_count(len(results), 'file')}")


def _print_accepted(results: list[FileResult]) -> None:
    for result in results:
        sys.stderr.writelines(format_diagnostic(result, v, "accepted") for v in result.accepted)


def _print_note(message: str) -> None:
    print(replace_unprintable(f"oneshot: {message}"), file=sys.stderr)
