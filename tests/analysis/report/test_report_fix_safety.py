"""A safe fix keeps the function's contract, and the meaning in the tool that it is for."""

import pytest
from generators.program import generate_program
from helpers.report import analyze_text, check_report, create_request, get_fixes

from analysis.driver.autofix import apply_safe_fixes
from analysis.driver.trials import run_text_trial
from analysis.report.explanations import PAGES
from analysis.report.fixes.written_arguments import (
    find_written_arguments,
    trace_written_arguments,
)

T = "tensor<4xf32>"
M = "memref<4xf32>"
INSERT = f"%new = tensor.insert %y into %w[%i] : {T}"
READS = f"""%old = tensor.extract %w[%i] : {T}
  %e = tensor.extract %new[%i] : {T}"""
SIGNATURE = f"({T}, f32, index) -> {T}"


def create_function(argument, body):
    return f"""func.func @f({argument}, %y: f32, %i: index) -> (f32, f32) {{
  {body}
  return %old, %e : f32, f32
}}"""


INTACT_ARGUMENTS = {
    "insert": create_function(f"%w: {T}", f"{INSERT}\n  {READS}"),
    "slice": create_function(
        "%whole: tensor<8xf32>",
        f"%w = tensor.extract_slice %whole[2] [4] [1] : tensor<8xf32> to {T}\n{INSERT}\n{READS}",
    ),
    "buffer": create_function(
        f"%m: {M}",
        f"%w = bufferization.to_tensor %m restrict writable : {M} to {T}\n{INSERT}\n{READS}",
    ),
    "callee": f"func.func private @set(%w: {T}, %y: f32, %i: index) -> {T} {{\n"
    f"{INSERT}\nreturn %new : {T}\n}}\n"
    + create_function(f"%w: {T}", f"%new = call @set(%w, %y, %i) : {SIGNATURE}\n{READS}"),
    "vector": create_function(
        f"%w: {T}",
        "%v = vector.broadcast %y : f32 to vector<2xf32>\n"
        f"%new = vector.transfer_write %v, %w[%i] : vector<2xf32>, {T}\n{READS}",
    ),
}


@pytest.mark.parametrize("name", INTACT_ARGUMENTS)
def test_an_edit_that_writes_an_intact_argument_is_not_safe(name):
    text = INTACT_ARGUMENTS[name]
    [fix] = [fix for fix in get_fixes(check_report(text)) if fix["edits"]]
    assert not fix["safe"] and fix["saving"]["copies"] == 1
    assert "`@f` then writes its argument `%" in fix["description"]
    assert apply_safe_fixes(create_request(text)).source.text == text


def test_an_option_that_writes_an_intact_argument_is_not_safe():
    body = f"{INSERT}\n%old = tensor.extract %new[%i] : {T}\n%e = arith.negf %old : f32"
    report = analyze_text(create_function(f"%w: {T}", body), no_analysis_func_filter="f")
    [fix] = [fix for fix in get_fixes(report) if "no_analysis_func_filter" in fix["options"]]
    assert not fix["safe"] and fix["description"].endswith("writes its argument `%w`")


def test_an_edit_is_safe_if_the_argument_is_written_already():
    first = f"%w = tensor.insert %y into %t[%i] : {T}"
    text = create_function(f"%t: {T}", f"{first}\n  {INSERT}\n  {READS}")
    assert apply_safe_fixes(create_request(text)).after.copies == 0


def create_materialization(update):
    return f"""func.func @f(%out: {M}, %x: f32, %y: f32, %i: index) -> f32 {{
  %empty = tensor.empty() : {T}
  %w = linalg.fill ins(%x : f32) outs(%empty : {T}) -> {T}
  bufferization.materialize_in_destination %w in restrict writable %out : ({T}, {M}) -> ()
  {update}
  return %x : f32
}}"""


def get_elimination_fixes(report):
    return [fix for fix in get_fixes(report) if "eliminate_empty_tensors" in fix["options"]]


def test_an_option_that_mlir_miscompiles_gets_a_warning_instead_of_advice():
    update = f"{INSERT}\n%e = tensor.extract %new[%i] : {T}\nvector.print %e : f32"
    report = check_report(create_materialization(update))
    assert [warning["code"] for warning in report["warnings"]] == ["destination-built-in-place"]
    assert get_elimination_fixes(report) == []


def test_the_same_option_is_safe_where_mlir_is_right():
    report = check_report(create_materialization(""))
    assert report["warnings"] == []
    assert [fix["safe"] for fix in get_elimination_fixes(report)] == [True]


def test_advice_says_which_options_mlir_lacks():
    text = f"""func.func @f(%x: f32, %y: f32) -> tensor<6xf32> {{
  %empty = tensor.empty() : {T}
  %t = linalg.fill ins(%x : f32) outs(%empty : {T}) -> {T}
  %padded = tensor.pad %t low[1] high[1] {{
  ^bb0(%i: index):
    tensor.yield %y : f32
  }} : {T} to tensor<6xf32>
  return %padded : tensor<6xf32>
}}"""
    descriptions = [fix["description"] for fix in get_fixes(analyze_text(text)) if fix["options"]]
    assert descriptions == [
        "use `eliminate-empty-tensors` after `generalize-pad`, which mlir-opt does not have",
        "use `optimize`, which mlir-opt does not have",
    ]
    assert "mlir-opt has only" in " ".join(PAGES["pad"].text.split())


def test_views_and_the_flow_graph_give_the_same_written_arguments():
    written_count = read_only_count = 0
    for seed in range(120):
        request = create_request(generate_program(seed).text, allow_return_allocs_from_loops=True)
        statistics = run_text_trial(request).statistics
        written = find_written_arguments(statistics)
        assert written == trace_written_arguments(statistics)
        known = set(sorted(written)[:2])
        assert find_written_arguments(statistics, known) == written - known
        written_count, read_only_count = (
            written_count + len(written),
            read_only_count + (not written),
        )
    assert written_count > 20 and read_only_count > 5
