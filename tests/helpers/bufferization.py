"""Runs the analysis and the rewrite on MLIR source text."""

import re

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest, parse_request
from analysis.interface.options import parse_options
from analysis.one_shot.conflict_ranges import get_first_conflict_range
from analysis.one_shot.module_analysis import analyze_module
from analysis.one_shot.raw_conflicts import RawConflictChecker
from ir.core.diagnostics import Source
from service.verification import verify_bufferization


def create_request(text, models=None, **options):
    return CompileRequest(Source(text), parse_options(options), models)


def bufferize_text(text, models=None, **options):
    return run_bufferization(create_request(text, models, **options), report=False).text


def analyze_text(text, disabled_codes=(), **options):
    request = create_request(text, **options)
    return analyze_module(parse_request(request), request.options, frozenset(disabled_codes))


def get_copied_lines(state):
    source = state.context.program.source
    return sorted(
        source.get_line_and_column(access.op.source_offset)[0]
        for access in state.out_of_place_operands
    )


def find_in_place_annotations(text):
    return re.findall(r"__inplace_operands_attr__ = \[(.*?)\]", text)


def assert_equivalent(text, **options):
    verification = verify_bufferization(create_request(text, **options))
    assert verification.equivalent, verification.reason


def list_conflict_ranges(read):
    ranges, interval = [], get_first_conflict_range(read)
    while interval is not None:
        ranges.append((interval.start, interval.end))
        interval = interval.next
    return ranges


def assert_ranges_contain_all_conflicts(state):
    checker = RawConflictChecker(state)
    for unit in state.units:
        writes = [access for access in unit.operands if access.writes]
        for read in unit.operands:
            ranges = list_conflict_ranges(read)
            for write in writes:
                if checker.find_clobbered_definition(read, write) or checker.clobbers_live_operand(
                    read, write
                ):
                    assert any(start <= write.op.start_index <= end for start, end in ranges)
