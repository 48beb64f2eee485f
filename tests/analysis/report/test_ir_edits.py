"""An edit that is tried in memory gives the program that its text gives."""

import pytest
from generators.program import generate_program
from helpers.report import check_report, create_request, get_fixes
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.driver.request import parse_request
from analysis.driver.trials import analyze_program, run_trial
from analysis.report.fixes.proposals import FixProposer
from ir.syntax.printer import Printer, PrintingFlags

T = "tensor<4xi32>"


def print_program(context):
    return "".join(Printer(context.program, PrintingFlags(generic=True)).print_to_chunks())


def compare_edits(text):
    """Compare both forms of the edits for all operands, and for each. Return how many there are."""
    request = create_request(text, allow_return_allocs_from_loops=True)
    context = parse_request(request)
    original = print_program(context)
    state = analyze_program(context, request.options)
    operand_ids = [operand.id for operand in state.out_of_place_operands]
    proposer, edit_count = FixProposer(state), 0
    for selection in [operand_ids, operand_ids[::-1], *[[each] for each in operand_ids[:4]]]:
        for proposal in proposer.propose_fixes(selection):
            if proposal.ir_patch is None:
                continue
            source = proposal.patch.apply_to_source(request.source)
            parsed = parse_request(request._replace(source=source))
            patched = proposal.ir_patch.apply_to_clone(context)
            assert print_program(patched) == print_program(parsed)
            expected, actual = (run_trial(each, request.options) for each in (parsed, patched))
            assert actual.statistics.build_totals() == expected.statistics.build_totals()
            edit_count += 1
    assert print_program(context) == original
    return edit_count


def test_generated_programs():
    assert sum(compare_edits(generate_program(seed).text) for seed in range(120)) > 20


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("wwwrrrfesl"), st.integers(0, 9)), min_size=4, max_size=16),
    st.sampled_from(["\n", " ", "\n// comment\n"]),
)
def test_interleaved_reads_and_writes(steps, separator):
    lines = [f"%t0 = tensor.splat %s0 : {T}"]
    tensor_count = scalar_count = 1
    for kind, index in steps:
        tensor, scalar = f"%t{index % tensor_count}", f"%s{index % scalar_count}"
        insertion = f"tensor.insert {scalar} into {tensor}[%i] : {T}"
        op = {
            "w": insertion,
            "r": f"tensor.extract {tensor}[%i] : {T}",
            "f": f"linalg.fill ins({scalar} : i32) outs({tensor} : {T}) -> {T}",
            "e": f"tensor.empty() : {T}",
            "s": f"tensor.splat {scalar} : {T}",
            "l": f"scf.execute_region -> {T} {{ %inner = {insertion} scf.yield %inner : {T} }}",
        }[kind]
        lines.append(f"%s{scalar_count} = {op}" if kind == "r" else f"%t{tensor_count} = {op}")
        tensor_count, scalar_count = tensor_count + (kind != "r"), scalar_count + (kind == "r")
    lines += [f"vector.print %s{index} : i32" for index in range(scalar_count)]
    lines.append(f"return %t{tensor_count - 1} : {T}")
    compare_edits(f"func.func @f(%s0: i32, %i: index) -> {T} {{\n{separator.join(lines)}\n}}")


@pytest.mark.parametrize(("loop_variable", "is_offered"), [("%k", True), ("%in", False)])
def test_a_duplicated_region_is_checked_for_name_collisions(loop_variable, is_offered):
    text = f"""\
func.func @f(%x: i32, %i: index) {{
  %empty = tensor.empty() : {T}
  %filled = "linalg.fill"(%x, %empty) <{{operandSegmentSizes = array<i32: 1, 1>}}> ({{
  ^bb0(%in: i32, %out: i32):
    "linalg.yield"(%in) : (i32) -> ()
  }}) : (i32, {T}) -> {T}
  affine.for {loop_variable} = 0 to 3 {{
    %new = tensor.insert %x into %filled[{loop_variable}] : {T}
    %e = tensor.extract %new[%i] : {T}
    vector.print %e : i32
  }}
  return
}}"""
    assert any(fix["edits"] for fix in get_fixes(check_report(text))) == is_offered
