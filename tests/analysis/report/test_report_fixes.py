"""Fixes keep the program's meaning and layout, and are safe only when confirmed."""

import pytest
from generators.focused.aliasing_programs import generate_aliasing_program
from helpers.report import (
    analyze_text,
    apply_edits,
    check_report,
    create_request,
    get_fixes,
    run_main,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.driver import autofix, pipeline, trials
from analysis.driver.autofix import apply_safe_fixes
from analysis.report.explanations import PAGES
from analysis.report.fixes.text_edits import Edit, Patch
from ir.core.diagnostics import IRError

T = "tensor<4xi32>"
WRITE = f"%new = tensor.insert %x into %t[%i] : {T}"
READ = f"%e = tensor.extract %t[%i] : {T}"


def create_function(*statements, before=""):
    """`%t` is local: a fix that makes the function write an argument would not be safe."""
    statements = [f"%t = tensor.from_elements %x, %x, %x, %x : {T}", *statements]
    body = "".join(f"  {statement}\n" for statement in statements)
    head = f"func.func @f(%x: i32, %i: index, %ok: i1, %m: memref<4xindex>) -> ({T}, i32)"
    return f"{before}{head} {{\n{body}  return %new, %e : {T}, i32\n}}\n"


def get_edit_fixes(text, **options):
    return [fix for fix in get_fixes(check_report(text, **options)) if fix["edits"]]


def apply_best_fix(text):
    best = get_edit_fixes(text)[0]
    assert best["safe"]
    return apply_edits(text, best["edits"])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_moved_op_takes_its_lines_and_comments(newline, mark):
    write = ["// Update ü.", WRITE + " // beside the write"]
    read = ["// Why we read.", "%e = tensor.extract // 宽", f"    %t[%i] : {T} loc(unknown) // old"]
    text = mark + create_function(*write, *read).replace("\n", newline)
    assert apply_best_fix(text) == create_function(*read, *write).replace("\n", newline)


def test_ops_that_share_a_line_move_too():
    text = create_function(WRITE, READ).replace("\n", " ")
    assert apply_best_fix(text).split() == create_function(READ, WRITE).split()
    assert "in front of `%new`" in analyze_text(text)["findings"][0]["fixes"][0]["description"]


def test_a_read_moves_with_what_it_needs_and_with_the_other_reads():
    index = "%j = arith.muli %i, %i : index"
    other = "%k = arith.addi %i, %i : index"
    reads = [f"%e = tensor.extract %t[%j] : {T}", f"%f = tensor.extract %t[%i] : {T}"]
    show = "vector.print %f : i32"
    text = create_function(WRITE, index, other, *reads, show)
    assert apply_best_fix(text) == create_function(index, *reads, WRITE, other, show)


@pytest.mark.parametrize(
    "statements",
    [
        [
            f"%v = tensor.extract %new[%i] : {T}",
            "%j = arith.index_cast %v : i32 to index",
            f"%e = tensor.extract %t[%j] : {T}",
        ],
        ['cf.assert %ok, "in bounds"', READ],
        ['"my.effect"() : () -> ()', READ],
        ["func.call @external() : () -> ()", READ],
        ["func.call @guard(%ok) : (i1) -> ()", READ],
        ["%j = memref.load %m[%i] : memref<4xindex>", f"%e = tensor.extract %t[%j] : {T}"],
        [
            "%e = scf.execute_region -> i32 {",
            f"%v = tensor.extract %t[%i] : {T}",
            "vector.print %v : i32",
            "scf.yield %v : i32 }",
        ],
        ["scf.if %ok { %e = arith.constant 1 : i32 }", READ],
    ],
    ids=["needs", "assert", "unknown", "external", "callee", "load", "prints", "name-clash"],
)
def test_a_read_stays_where_moving_could_change_the_program(statements):
    callees = (
        "func.func private @external()\n"
        'func.func private @guard(%ok: i1) {\n  cf.assert %ok, "no"\n  return\n}\n'
    )
    text = create_function(WRITE, *statements, before=callees)
    assert analyze_text(text)["summary"]["copies"] == 1
    assert get_edit_fixes(text) == []


def test_distant_reads_do_not_exhaust_the_search():
    count = 1500
    writes = [f"%t{n + 1} = tensor.insert %x into %t{n}[%i] : {T}" for n in range(count)]
    reads = [f"%e{n} = tensor.extract %t{n}[%i] : {T}" for n in range(count)]
    text = create_function(f"%t0 = tensor.splat %x : {T}", *writes, *reads, READ, WRITE)
    finding = analyze_text(text)["findings"][0]
    assert len(finding["copies"]) == count - 1  # The write to the splat is another finding.
    assert finding["fixes"][0]["safe"] and finding["fixes"][0]["saving"]["copies"] == count - 1


def test_a_read_moves_above_a_call_that_only_updates():
    callee = f"func.func @set(%t: {T}, %x: i32, %i: index) -> {T} {{ {WRITE} return %new : {T} }}\n"
    call = f"%new = call @set(%t, %x, %i) : ({T}, i32, index) -> {T}"
    assert apply_best_fix(create_function(call, READ, before=callee)) == create_function(
        READ, call, before=callee
    )


@pytest.mark.parametrize(
    ("type", "making"),
    [
        (T, f"%z = arith.constant dense<7> : {T}"),
        (T, f"%z = tensor.splat %x : {T}"),
        (T, f"%z = linalg.fill ins(%x : i32) outs(%t : {T}) -> {T}"),
        (
            "tensor<?xi32>",
            f"%d = tensor.cast %t : {T} to tensor<?xi32>\n"
            "  %z = linalg.fill ins(%x : i32)\n    outs(%d : tensor<?xi32>) -> tensor<?xi32>",
        ),
    ],
    ids=["constant", "splat", "fill", "dynamic"],
)
def test_each_writer_gets_its_own_destination(type, making):
    text = f"""\
func.func @main() {{
  %x = arith.constant 7 : i32
  %fill_2 = arith.constant 1 : i32
  %splat_1 = arith.constant 0 : index
  %empty_1 = arith.constant 1 : index
  %t = tensor.from_elements %x, %x, %x, %x : {T}
  {making}
  %a = tensor.insert %fill_2 into %z[%splat_1] : {type}
  %b = tensor.insert %fill_2 into %z[%empty_1] : {type}
  %p = tensor.extract %a[%empty_1] : {type}
  %q = tensor.extract %b[%splat_1] : {type}
  vector.print %p : i32
  vector.print %q : i32
  return
}}
"""
    best = check_report(text, ["7", "7"])["findings"][0]["fixes"][0]
    assert best["safe"] and best["description"].startswith("give ")
    assert analyze_text(apply_edits(text, best["edits"]))["copies"] == []


def test_a_fill_moves_into_the_loop_that_overwrites_it():
    making = [f"%b = tensor.empty() : {T}", f"%z = linalg.fill ins(%x : i32) outs(%b : {T}) -> {T}"]
    loop = f"affine.for %k = 0 to 3 {{\n    %u = tensor.insert %x into %z[%k] : {T}\n  }}"
    result = apply_best_fix(create_function(*making, loop, READ, WRITE))
    assert result.count("linalg.fill") == result.count("tensor.empty") == 1
    assert result.index("affine.for") < result.index("tensor.empty")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PAGES["read-only-buffer"].example, "bufferization.writable = true"),
        (
            f"func.func @f(%m: memref<4xi32>, %x: i32, %i: index) -> {T} {{\n"
            f"  %t = bufferization.to_tensor %m restrict : memref<4xi32> to {T}\n"
            f"  {WRITE}\n  return %new : {T}\n}}",
            "%m restrict writable :",
        ),
    ],
)
def test_allowing_a_write_is_confirmed_but_never_safe(text, expected):
    [fix] = get_edit_fixes(text)
    assert expected in apply_edits(text, fix["edits"])
    assert not fix["safe"] and fix["saving"]["copies"] == 1
    assert apply_safe_fixes(create_request(text)).source.text == text


def test_another_heuristic_is_offered_where_it_reduces_the_cost():
    text = """\
func.func @f(%y: i32, %x: i32, %i: index) -> tensor<64xi32> {
  %t = tensor.splat %y : tensor<64xi32>
  %part = tensor.extract_slice %t[0] [4] [1] : tensor<64xi32> to tensor<4xi32>
  %set = linalg.fill ins(%x : i32) outs(%part : tensor<4xi32>) -> tensor<4xi32>
  %new = tensor.insert_slice %set into %t[0] [4] [1] : tensor<4xi32> into tensor<64xi32>
  %e = tensor.extract %part[%i] : tensor<4xi32>
  vector.print %e : i32
  return %new : tensor<64xi32>
}"""
    heuristics = ["bottom-up", "top-down", "bottom-up-from-terminators"]
    reports = {each: check_report(text, analysis_heuristic=each) for each in heuristics}
    worst = max(heuristics, key=lambda each: reports[each]["summary"]["bytes_copied"])
    offered = [fix["options"] for fix in get_fixes(reports[worst]) if fix["safe"]]
    assert any("analysis_heuristic" in options for options in offered)


def test_a_layout_option_changes_the_contract():
    page = PAGES["return-layout"]
    found = get_fixes(check_report(page.example, **page.options))
    [fix] = [fix for fix in found if "function_boundary_type_conversion" in fix["options"]]
    assert not fix["safe"] and fix["saving"]["copies"] == 1


def test_confirmation_is_bounded_whatever_the_number_of_findings():
    text = "".join(create_function(WRITE, READ).replace("@f", f"@f{n}") for n in range(40))
    findings = analyze_text(text)["findings"]
    assert len(findings) == 40
    edit_fixes = [fix for finding in findings for fix in finding["fixes"] if fix["edits"]]
    assert [fix["safe"] for fix in edit_fixes] == [True] * trials.MAX_EDIT_TRIALS


def test_only_an_edit_with_new_text_is_parsed(monkeypatch):
    if not hasattr(pipeline.parse_request, "__code__"):
        pytest.skip("calls between compiled functions cannot be counted")
    parsed, load = [], pipeline.parse_request
    monkeypatch.setattr(trials, "parse_request", lambda request: parsed.append(1) or load(request))
    assert get_edit_fixes(create_function(WRITE, READ)) and not parsed
    assert get_edit_fixes(PAGES["read-only-buffer"].example) and parsed


def test_a_heuristic_that_only_moves_an_allocation_is_not_bufferized():
    request = create_request(f"""func.func @f(%x: i32, %i: index) -> ({T}, {T}) {{
      %empty = tensor.empty() : {T}
      %a = linalg.fill ins(%x : i32) outs(%empty : {T}) -> {T}
      %b = linalg.fill ins(%x : i32) outs(%empty : {T}) -> {T}
      return %a, %b : {T}, {T}
    }}""")
    options = request.options._replace(analysis_heuristic="top-down")
    baseline, variant = (
        trials.analyze_program(pipeline.parse_request(request), each)
        for each in (request.options, options)
    )
    decisions = [[use.in_place for use in state.operands_by_id] for state in (baseline, variant)]
    assert decisions[0] != decisions[1]
    statistics = trials.run_trial(pipeline.parse_request(request), request.options).statistics
    assert not trials.may_heuristic_remove_copy(baseline, statistics)
    assert not trials.may_heuristic_save(baseline, statistics, options)


def test_a_heuristic_that_removes_a_copy_is_never_skipped():
    saving_count = 0
    for seed in range(150):
        text = generate_aliasing_program(seed, 3)
        request = create_request(text, allow_return_allocs_from_loops=True)
        try:
            baseline = trials.analyze_program(pipeline.parse_request(request), request.options)
        except IRError:
            continue
        before = trials.run_trial(pipeline.parse_request(request), request.options)
        for heuristic in ("top-down", "bottom-up-from-terminators"):
            options = request.options._replace(analysis_heuristic=heuristic)
            after = trials.run_trial(pipeline.parse_request(request), options)
            if before and after and after.costs.copies < before.costs.copies:
                saving_count += 1
                assert trials.may_heuristic_remove_copy(baseline, before.statistics), seed
                assert trials.may_heuristic_save(baseline, before.statistics, options), seed
    assert saving_count


@pytest.mark.parametrize("rejected_count, is_complete", [(2, True), (32, False)])
def test_autofix_isolates_the_edits_that_fail_a_trial(monkeypatch, rejected_count, is_complete):
    if not hasattr(trials.run_text_trial, "__code__"):
        pytest.skip("calls between compiled functions cannot be replaced")
    old, new = (
        [create_function(*statements).replace("@f", f"@f{n}") for n in range(32)]
        for statements in ([WRITE, READ], [READ, WRITE])
    )

    def run_trial_unless_rejected(request):
        is_rejected = any(function in request.source.text for function in new[:rejected_count])
        return None if is_rejected else trials.run_text_trial(request)

    monkeypatch.setattr(autofix, "run_text_trial", run_trial_unless_rejected)
    result = apply_safe_fixes(create_request("".join(old)))
    assert result.source.text == "".join(old[:rejected_count] + new[rejected_count:])
    assert result.is_complete == is_complete


def test_autofix_fixes_every_function():
    functions = [create_function(WRITE, READ).replace("@f", f"@f{n}") for n in range(200)]
    result = apply_safe_fixes(create_request("".join(functions)))
    assert (result.fix_count, result.before.copies, result.after.copies) == (200, 200, 0)
    assert result.is_complete
    assert result.source.text == "".join(
        create_function(READ, WRITE).replace("@f", f"@f{n}") for n in range(200)
    )


def test_autofix_leaves_only_the_functions_that_would_write_an_argument():
    unsafe = (
        create_function(WRITE, READ)
        .replace(f"  %t = tensor.from_elements %x, %x, %x, %x : {T}\n", "")
        .replace("(%x: i32", f"(%t: {T}, %x: i32")
    )

    def create_program(safe):
        return "".join((unsafe if n % 3 else safe).replace("@f", f"@f{n}") for n in range(150))

    result = apply_safe_fixes(create_request(create_program(create_function(WRITE, READ))))
    assert result.source.text == create_program(create_function(READ, WRITE))
    assert (result.fix_count, result.is_complete) == (50, True)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("wwrrpf"), st.integers(0, 9), st.integers(0, 3))))
def test_autofix_preserves_the_printed_output(steps):
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(4)]
    lines += ["%s0 = arith.constant 5 : i32", f"%t0 = tensor.splat %s0 : {T}"]
    tensors = scalars = 1
    for kind, which, at in [*steps[:14], ("r", 0, 0)]:
        tensor, scalar = f"%t{which % tensors}", f"%s{scalars - 1}"
        if kind == "w":
            lines.append(f"%v{tensors} = arith.addi {scalar}, {scalar} : i32")
            lines.append(f"%t{tensors} = tensor.insert %v{tensors} into {tensor}[%c{at}] : {T}")
        elif kind == "f":
            lines.append(
                f"%t{tensors} = linalg.fill ins({scalar} : i32) outs({tensor} : {T}) -> {T}"
            )
        elif kind == "r":
            lines.append(f"%s{scalars} = tensor.extract {tensor}[%c{at}] : {T}")
        else:
            lines.append(f"vector.print {scalar} : i32")
        tensors, scalars = tensors + (kind in "wf"), scalars + (kind == "r")
    lines += [f"vector.print %s{n} : i32" for n in range(scalars)]
    text = "func.func @main() {\n" + "\n".join(lines) + "\nreturn\n}"
    result = apply_safe_fixes(create_request(text))
    assert run_main(result.source.text) == run_main(text)
    costs = [(each.copies, each.allocations) for each in (result.after, result.before)]
    assert (costs[0] < costs[1]) == (result.fix_count > 0)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3))))
def test_a_patch_takes_exactly_the_edits_that_do_not_overlap(ranges):
    patch, taken = Patch(), []
    for start, length in ranges:
        end = start + length
        is_free = not any(start < other.end and other.start < end for other in taken)
        assert patch.try_add_edits([Edit(start, end, "")]) == is_free
        taken += [Edit(start, end, "")] * is_free
    assert patch.edits == sorted(taken)
