"""Programs that MLIR 22 miscompiles: the output of oneshot is correct, and MLIR's is not."""

import shlex

import pytest
from generators.focused.aliasing_programs import generate_aliasing_program
from helpers.bufferization import (
    analyze_text,
    assert_equivalent,
    create_request,
    find_in_place_annotations,
)
from helpers.support import LLVM24_OPT, ROOT, needs_llvm24, needs_mlir, run_mlir_opt

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import parse_request
from analysis.interface.options import format_mlir_opt_flags
from analysis.interface.soundness_fixes import MISCOMPILE_DESCRIPTIONS
from analysis.one_shot.annotations import annotate_module
from analysis.report.explanations.warnings import WARNING_PAGES
from ir.core.diagnostics import Source
from ir.syntax.printer import print_program
from service.verification import verify_bufferization

# The examples that `oneshot explain` shows, and more for the codes that have several causes.
CASES = {page.code: (page.example, page.options) for page in WARNING_PAGES}
CASES["unordered-region"] = (
    """
    func.func @swap(%a: tensor<2xi32>, %b: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
      %r:2 = scf.forall (%i) in (2) shared_outs(%x = %a, %y = %b)
          -> (tensor<2xi32>, tensor<2xi32>) {
        %from_x = tensor.extract_slice %x[%i] [1] [1] : tensor<2xi32> to tensor<1xi32>
        %from_y = tensor.extract_slice %y[%i] [1] [1] : tensor<2xi32> to tensor<1xi32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %from_x into %y[%i] [1] [1]
              : tensor<1xi32> into tensor<2xi32>
          tensor.parallel_insert_slice %from_y into %x[%i] [1] [1]
              : tensor<1xi32> into tensor<2xi32>
        }
      }
      return %r#0, %r#1 : tensor<2xi32>, tensor<2xi32>
    }""",
    {},
)
CASES["unordered-region, unanalyzed"] = (CASES["unordered-region"][0], {"copy_before_write": True})
CASES["nested-module, unanalyzed"] = (
    CASES["nested-module"][0],
    CASES["nested-module"][1] | {"copy_before_write": True},
)
CASES["partial-write, by a mask"] = (
    """
    func.func @some(%v: vector<4xf32>, %mask: vector<4xi1>) -> tensor<4xf32> {
      %c0 = arith.constant 0 : index
      %t = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
      %new = vector.transfer_write %v, %t[%c0], %mask : vector<4xf32>, tensor<4xf32>
      return %new : tensor<4xf32>
    }""",
    {},
)
CASES["partial-write, by an empty loop"] = (
    """
    func.func @last(%x: i32) -> tensor<2xi32> {
      %c0 = arith.constant 0 : index
      %none = tensor.splat %x[%c0] : tensor<2x?xi32>
      %t = arith.constant dense<[1, 2]> : tensor<2xi32>
      %r = linalg.reduce ins(%none : tensor<2x?xi32>) outs(%t : tensor<2xi32>) dimensions = [1]
          (%new: i32, %old: i32) { linalg.yield %new : i32 }
      return %r : tensor<2xi32>
    }""",
    {},
)
CASES["write-in-branch-loop"] = (
    """
    func.func @twice(%x: f32, %y: f32) {
      %c0 = arith.constant 0 : index
      %true = arith.constant true
      %false = arith.constant false
      %t = tensor.splat %x : tensor<8xf32>
      cf.br ^loop(%true : i1)
    ^loop(%again: i1):
      %e = tensor.extract %t[%c0] : tensor<8xf32>
      vector.print %e : f32
      scf.if %again {
        %new = tensor.insert %y into %t[%c0] : tensor<8xf32>
      }
      cf.cond_br %again, ^loop(%false : i1), ^done
    ^done:
      return
    }""",
    {},
)
CASES["constant-in-mutable-global"] = (
    """
    memref.global "private" @counts : memref<1xi32> = dense<0> {alignment = 64 : i64}
    func.func @count(%x: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %counts = memref.get_global @counts : memref<1xi32>
      memref.store %x, %counts[%c0] : memref<1xi32>
      %zeros = arith.constant dense<0> : tensor<1xi32>
      %zero = tensor.extract %zeros[%c0] : tensor<1xi32>
      return %zero : i32
    }""",
    {},
)
CASES["false-access-attribute"] = (
    CASES["false-access-attribute"][0]
    + """
    func.func @caller(%t: tensor<8xf32>, %x: f32, %i: index) -> (tensor<8xf32>, f32) {
      %new = call @set(%t, %x, %i) : (tensor<8xf32>, f32, index) -> tensor<8xf32>
      %old = tensor.extract %t[%i] : tensor<8xf32>
      return %new, %old : tensor<8xf32>, f32
    }""",
    {},
)


@pytest.mark.parametrize("kind", CASES)
def test_output_of_oneshot_is_correct(kind):
    text, options = CASES[kind]
    assert_equivalent(text, **options)


@needs_mlir
@pytest.mark.parametrize("kind", CASES)
def test_the_output_of_mlir_is_wrong(kind):
    text, options = CASES[kind]
    request = create_request(text, **options)
    later_passes = ["--canonicalize"] if kind == "filtered-forall" else []
    mlir_output = run_mlir_opt(
        text, *shlex.split(format_mlir_opt_flags(request.options)), *later_passes
    )
    assert verify_bufferization(request, Source(mlir_output)).equivalent is False


@needs_llvm24
@pytest.mark.parametrize("kind", [kind for kind in CASES if "ml_program" not in CASES[kind][0]])
def test_version_24_warns_exactly_where_llvm_24_miscompiles(kind):
    text, options = CASES[kind]
    request = create_request(text, mlir_version=24, **options)
    later_passes = ["--canonicalize"] if kind == "filtered-forall" else []
    flags = shlex.split(format_mlir_opt_flags(request.options))
    source = print_program(parse_request(request).program)
    output = run_mlir_opt(source, *flags, *later_passes, tool=LLVM24_OPT)
    is_miscompiled = verify_bufferization(request, Source(output)).equivalent is False
    report = run_bufferization(request).report
    assert [warning["message"][:7] for warning in report["warnings"][:1]] == [
        "MLIR 24"
    ] * is_miscompiled
    if not is_miscompiled:
        assert report["summary"]["copies"] == output.count("memref.copy")


def test_each_known_difference_has_an_example():
    lines = (ROOT / "tests/conformance/known.txt").read_text().splitlines()
    assert {line.split()[1] for line in lines if not line.startswith("#")} <= CASES.keys()


def test_the_manual_lists_every_warning_code():
    manual = (ROOT / "docs/differences.md").read_text()
    assert [code for code in MISCOMPILE_DESCRIPTIONS if f"`{code}`" not in manual] == []


@needs_mlir
@pytest.mark.parametrize("heuristic", ["bottom-up", "top-down", "fuzzer"])
def test_without_soundness_fixes_the_decisions_are_those_of_mlir(heuristic):
    options = {"analysis_heuristic": heuristic, "allow_return_allocs_from_loops": True}
    texts = [generate_aliasing_program(seed, 6, is_acyclic=True) for seed in range(40)]
    flag = format_mlir_opt_flags(
        create_request("", test_analysis_only=True, **options).options
    ).replace('"', "")
    chunks = run_mlir_opt("// -----\n".join(texts), "--split-input-file", flag).split("// -----")
    for text, mlir_output in zip(texts, chunks, strict=True):
        state = analyze_text(text, disabled_codes=MISCOMPILE_DESCRIPTIONS, **options)
        annotate_module(state)
        assert find_in_place_annotations(
            print_program(state.context.program)
        ) == find_in_place_annotations(mlir_output)


@pytest.mark.parametrize(
    ("access", "is_written"),
    [
        ("memref.store %x, %buffer[%i] : !view", True),
        (
            """%alias = bufferization.to_tensor %buffer restrict writable : !view to tensor<2xi32>
            %new = tensor.insert %x into %alias[%i] : tensor<2xi32>""",
            True,
        ),
        ("call @print(%buffer) : (!view) -> ()", False),
    ],
    ids=["store", "tensor", "external"],
)
def test_a_visible_write_overrides_read_only(access, is_written):
    text = f"""!view = memref<2xi32, strided<[?], offset: ?>>
    func.func private @print(!view)
    func.func @f(%t: tensor<2xi32>, %x: i32, %i: index) -> i32 {{
      %buffer = bufferization.to_buffer %t read_only : tensor<2xi32> to !view
      {access}
      %old = tensor.extract %t[%i] : tensor<2xi32>
      return %old : i32
    }}"""
    report = run_bufferization(create_request(text)).report
    assert report["summary"]["copies"] == is_written
    assert [each["code"] for each in report["warnings"]] == ["false-access-attribute"] * is_written


def test_a_select_of_a_required_write_in_a_later_block_is_accepted():
    assert_equivalent("""func.func @f(%t: tensor<2xi32>, %c: i1) -> tensor<2xi32> {
      cf.br ^next
    ^next:
      %dest = bufferization.alloc_tensor() : tensor<2xi32>
      %copy = bufferization.materialize_in_destination %t in %dest
          : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      %r = arith.select %c, %copy, %t : tensor<2xi32>
      return %r : tensor<2xi32>
    }""")
