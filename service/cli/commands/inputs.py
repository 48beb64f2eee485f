"""Flags and input handling shared by the commands that read a program."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from analysis.driver.request import CompileRequest
from analysis.interface.options import DEFAULTS, BufferizationOptions
from ir.core.diagnostics import IRError, Source
from ir.reader.decoding import DecodingError
from service.cli.commands.option_flags import add_option_flags
from service.cli.files import print_diagnostics, read_source
from service.cli.source_files import SourceFiles
from service.process import AlreadyReported, prepare_for_jobs
from service.project import Project, ProjectFinder


def add_program_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the program; `-` is standard input")
    add_option_flags(parser)


def find_project(arguments: Namespace) -> Project:
    return ProjectFinder(arguments.isolated).find_project(os.path.dirname(arguments.file))


def read_compile_request(
    arguments: Namespace, base: BufferizationOptions = DEFAULTS
) -> CompileRequest:
    """Create the request from the flags of `add_program_arguments` and from `[tool.oneshot]`.

    `base` supplies the options that neither sets. Run the request inside `report_ir_errors`.
    """
    limits = prepare_for_jobs()
    project = find_project(arguments)
    options = project.get_options(vars(arguments), base)
    models = project.load_models(arguments.models)
    return CompileRequest(read_program_text(arguments.file), options, models, limits)


def read_program_text(path: str) -> Source:
    try:
        return read_source(path)
    except DecodingError as error:
        with report_ir_errors(error.source):
            raise


@contextmanager
def report_ir_errors(source: Source) -> Iterator[None]:
    """Print an `IRError` from the block as diagnostics in `source`, and fail the command."""
    try:
        yield
    except IRError as error:
        source_files = SourceFiles(source.name)
        for diagnostic in source.create_diagnostics(error):
            print_diagnostics(source.name, [diagnostic])
            if diagnostic.origin is not None:
                sys.stderr.write(source_files.render_origin_note(diagnostic.origin))
        raise AlreadyReported from None
