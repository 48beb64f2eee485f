"""Runs the passes on each chunk of the input."""

import sys
from collections.abc import Iterator

from analysis.driver.pass_manager import (
    PassInstrumentation,
    run_passes,
    run_passes_unverified,
    verify_result,
)
from analysis.driver.pass_registry import PASS_NAMES
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import MLIR_DEFAULTS, parse_options
from ir.core.diagnostics import Diagnostic, InternalError, IRError, Source
from ir.core.program import Program
from ir.reader.decoding import DecodingError
from ir.syntax.printer import PrintingFlags, print_program
from service.cli.files import (
    check_output_paths,
    print_diagnostics,
    read_models,
    read_source,
    write_text,
)
from service.cli.opt.flags import SPLIT_MARKER, CommandLine, create_named_pass, format_help
from service.cli.opt.instrumentation import IRPrinter, PassTimer
from service.cli.opt.printing import format_op
from service.process import format_version, prepare_for_jobs


def run() -> int:
    command_line = CommandLine(sys.argv[1:])
    flags = command_line.flags
    if "version" in flags:
        print(format_version("oneshot-opt"))
        return 0
    if "help" in flags:
        print(format_help(list(PASS_NAMES)))
        return 0
    if "list-passes" in flags:
        print("Available passes:", *[f"  --{name}" for name in PASS_NAMES], sep="\n")
        return 0
    for when in ("before", "after"):
        for name in filter(None, flags.get(f"mlir-print-ir-{when}", "").split(",")):
            create_named_pass(name, "")  # Rejects an unknown name.
    timer = PassTimer()
    instrumentations: list[PassInstrumentation] = [IRPrinter(flags), timer]
    passes = [create_named_pass(name, options) for name, options in command_line.passes]
    if "pass-pipeline" in flags:
        from service.cli.opt.pipeline import parse_pipeline  # noqa: PLC0415 (start-up counts)

        passes = parse_pipeline(flags["pass-pipeline"], instrumentations)
    options = parse_options({"mlir-version": flags.get("mlir-version", 0)}, MLIR_DEFAULTS)
    limits = prepare_for_jobs()
    models = read_models(command_line.model_paths)
    allow_unregistered = "allow-unregistered-dialect" in flags
    try:
        input_source = read_source(command_line.input)
    except DecodingError as decoding_error:  # mypyc gives a variable one type in a function.
        undecoded = decoding_error.source
        print_diagnostics(undecoded.name, undecoded.create_diagnostics(decoding_error))
        return 1
    check_output_paths({"-o": flags.get("o")})

    output: list[str] = []
    failed = False
    for index, source in enumerate(_split_input(input_source, flags.get("split-input-file"))):
        if index:
            output.append(flags.get("output-split-marker", SPLIT_MARKER) + "\n")
        diagnostics: list[Diagnostic] = []
        try:
            request = CompileRequest(source, options, models, limits, allow_unregistered)
            timer.start_interval()
            context = parse_request(request)
            timer.record_interval("Parser")
            program = context.program
            if "verify-roundtrip" in flags:
                _verify_round_trip(request, program)
            if "verify-each" in flags:
                for current_pass in passes:
                    run_passes_unverified([current_pass], context, instrumentations)
                    verify_result(program)
            else:
                run_passes(passes, context, instrumentations)
            timer.start_interval()
            output += [*format_op(context, program.module, flags), "\n"]
            timer.record_interval("Output")
        except IRError as error:
            diagnostics = source.create_diagnostics(error)
        if "verify-diagnostics" in flags:
            from service.cli.opt.expectations import find_mismatches  # noqa: PLC0415 (rarely needed)

            only_expected = flags["verify-diagnostics"] == "only-expected"
            diagnostics = find_mismatches(source, diagnostics, only_expected)
        print_diagnostics(source.name, diagnostics)
        failed = failed or bool(diagnostics)
    destination = flags.get("o", "-")
    if destination == "-" or not failed:
        write_text(destination, output)
    if "mlir-timing" in flags:
        sys.stderr.write(timer.format_report(flags.get("mlir-timing-display") == "list"))
    return int(failed)


def _verify_round_trip(request: CompileRequest, program: Program) -> None:
    """Raise `InternalError` unless `program` is read back unchanged from both of its forms."""
    generic = PrintingFlags(generic=True)
    expected = print_program(program, generic)
    for text in (print_program(program), expected):
        reparsed = parse_request(request._replace(source=Source(text))).program
        reparsed.mlir_version = program.mlir_version
        if print_program(reparsed, generic) != expected:
            raise InternalError(f"{program.source.name} changes when it is printed and parsed")


def _split_input(input_source: Source, marker: str | None) -> Iterator[Source]:
    if marker is None:
        yield input_source
        return
    line = 1
    for text in input_source.text.split(marker or SPLIT_MARKER):
        chunk = Source(text, input_source.name, line)
        yield chunk
        line += len(chunk.get_line_offsets()) - 1
