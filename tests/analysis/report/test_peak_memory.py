"""`peak_bytes` and lifetimes, beside what the interpreter measures."""

import json

import pytest
from generators.focused.buffer_programs import execute, generate_buffer_program
from helpers.support import SHARED, needs_mlir, needs_shared, read_model_text, run_mlir_opt
from hypothesis import given, settings
from hypothesis import strategies as st
from scripts.data_movement import CLEANUP, DEALLOCATION

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest
from analysis.interface.options import BufferizationOptions
from ir.analysis.call_graph import CallGraph
from ir.core.diagnostics import Source

STRAIGHT = """func.func private @make(%x: f32) -> tensor<8xf32> {
  %t = tensor.splat %x : tensor<8xf32>
  return %t : tensor<8xf32>
}
func.func @main(%x: f32, %i: index) -> f32 {
  %a = tensor.splat %x : tensor<100xf32>
  %y = tensor.extract %a[%i] : tensor<100xf32>
  %b = call @make(%y) : (f32) -> tensor<8xf32>
  %z = tensor.extract %b[%i] : tensor<8xf32>
  return %z : f32
}"""
LOOP = """func.func @main(%x: f32, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%y = %x) -> f32 {
    %t = tensor.splat %y : tensor<4xf32>
    %z = tensor.extract %t[%c0] : tensor<4xf32>
    scf.yield %z : f32
  }
  return %r : f32
}"""


def bufferize_text(text, **options):
    return run_bufferization(CompileRequest(Source(text), BufferizationOptions(**options)))


def get_peak_bytes(text, **options):
    return bufferize_text(text, **options).report["summary"]["peak_bytes"]


def test_the_peak_of_straight_code_is_exact_and_counts_calls():
    for deallocate, expected in ((False, 432), (True, 400)):
        result = bufferize_text(STRAIGHT, deallocate=deallocate)
        assert (
            result.report["summary"]["peak_bytes"] == execute(result.text)[0].peak_bytes == expected
        )
        assert [each["peak_bytes"] for each in result.report["functions"]] == [32, expected]


def test_lifetimes_and_owners_are_reported():
    make, main = bufferize_text(STRAIGHT, deallocate=True).report["functions"]
    (buffer,) = main["buffers"]
    assert buffer.pop("allocated_at_step") < buffer.pop("freed_at_step")
    assert buffer == {"line": 6, "column": 8, "bytes": 400, "freed_after_line": 7}
    assert make["buffers"][0]["freed_after_line"] is None
    assert make["result_owners"][0]["caller_frees"]


def test_a_loop_that_frees_nothing_depends_on_its_trip_count():
    assert get_peak_bytes(LOOP) is None
    assert get_peak_bytes(LOOP, assume_dim=10) == 160
    assert get_peak_bytes(LOOP, deallocate=True) == 16


def test_a_dynamic_size_is_unknown_unless_assumed():
    text = LOOP.replace("%y : tensor<4x", "%y[%n] : tensor<4x").replace("<4x", "<?x")
    assert get_peak_bytes(text, deallocate=True) is None
    assert get_peak_bytes(text, deallocate=True, assume_dim=10) == 40


def create_generic(*iterators):
    return f"""%out = ub.poison : memref<2x3xf32>
  linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = {json.dumps(iterators)}}} outs(%out : memref<2x3xf32>) {{
  ^bb0(%element: f32):
    BODY
    linalg.yield %element : f32
  }}"""


def create_threaded_program(loop, body):
    return f"""func.func private @use_scratch() {{
  %heap = memref.alloc() : memref<100xi8>
  %stack = memref.alloca() : memref<10xi8>
  memref.dealloc %heap : memref<100xi8>
  return
}}
func.func @main(%n: index) {{
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c12 = arith.constant 12 : index
  %shared = memref.alloc() : memref<7xi8>
  {loop.replace("BODY", body)}
  memref.dealloc %shared : memref<7xi8>
  return
}}"""


SCRATCH = """memref.alloca_scope {
  %heap = memref.alloc() : memref<100xi8>
  %stack = memref.alloca() : memref<10xi8>
  memref.dealloc %heap : memref<100xi8>
}"""


@pytest.mark.parametrize("body", [SCRATCH, "func.call @use_scratch() : () -> ()"])
@pytest.mark.parametrize(
    ("loop", "thread_count"),
    [
        ("scf.forall (%i, %j) in (2, 3) { BODY }", 6),
        ("scf.forall (%i) in (2) { scf.forall (%j) in (3) { BODY } }", 6),
        ("scf.parallel (%i) = (%c0) to (%c12) step (%c2) { BODY }", 6),
        ("affine.parallel (%i) = (0) to (6) { BODY }", 6),
        ("scf.forall (%i) in (2) { scf.for %j = %c0 to %n step %c2 { BODY } }", 2),
        ("scf.for %j = %c0 to %n step %c2 { scf.forall (%i) in (2) { BODY } }", 2),
        ("scf.forall (%i) in (%n) { BODY }", None),
        (create_generic("parallel", "parallel"), 6),
        (create_generic("parallel", "reduction"), 2),
        (create_generic("reduction", "reduction"), 1),
        ('"omp.parallel"() ({ BODY "omp.terminator"() : () -> () }) : () -> ()', None),
    ],
)
def test_all_threads_hold_their_scratch_at_once(loop, thread_count, body):
    report = bufferize_text(create_threaded_program(loop, body)).report
    usage = report["summary"]["peak_bytes"], report["summary"]["stack_bytes"]
    if thread_count is None:
        assert usage == (None, None)
    else:
        assert usage == (7 + 100 * thread_count, 10 * thread_count)
        buffers = [(buffer["bytes"], buffer["count"]) for buffer in report["peak_buffers"]]
        assert buffers == [(100 * thread_count, thread_count), (7, 1)]


def test_threads_that_leak_hold_both_the_leak_and_their_scratch():
    body = f"%leaked = memref.alloc() : memref<1000xi8>\n{SCRATCH}"
    text = create_threaded_program("scf.forall (%i) in (4) { BODY }", body)
    assert get_peak_bytes(text) == 7 + 4 * 1100


def test_threads_without_scratch_leave_the_peak_static():
    assert get_peak_bytes(create_threaded_program("scf.forall (%i) in (%n) { BODY }", "")) == 100


def test_recursion_is_dynamic_only_if_it_allocates():
    text = "func.func @f() {\nBODY\ncall @f() : () -> ()\nreturn\n}"
    assert get_peak_bytes(text.replace("BODY", "")) == 0
    assert get_peak_bytes(text.replace("BODY", "%a = memref.alloc() : memref<f32>")) is None


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32))
def test_the_peak_bounds_every_run(seed):
    result = bufferize_text(generate_buffer_program(seed, 3), deallocate=True)
    bound = result.report["summary"]["peak_bytes"]
    if bound is None:
        assert CallGraph(result.program.module).find_recursive_functions()
    else:
        assert bound >= execute(result.text)[0].peak_bytes > 0


@needs_mlir
@needs_shared
def test_a_model_needs_less_than_with_mlir_and_exactly_what_is_reported():
    text = read_model_text(SHARED / "models" / "tiny_executable.mlir")
    flag = "--one-shot-bufferize=bufferize-function-boundaries"
    mlir_output = run_mlir_opt(text, "--eliminate-empty-tensors", flag, *CLEANUP, *DEALLOCATION)
    peaks = []
    for program, options in (
        (text, BufferizationOptions(optimize=True, deallocate=True)),
        (mlir_output, BufferizationOptions()),
    ):
        result = run_bufferization(CompileRequest(Source(program), options))
        peaks.append(execute(result.text)[0].peak_bytes)
        assert result.report["summary"]["peak_bytes"] == peaks[-1]
    assert peaks[0] < peaks[1]


@pytest.mark.parametrize(("op", "field"), [("alloc", "peak_bytes"), ("alloca", "stack_bytes")])
@pytest.mark.parametrize(
    ("operands", "type", "expected"),
    [
        ("()", "4xf32, strided<[1000]>", 4 * 3001),
        ("()", "4x4xf32, strided<[1000, 1], offset: 500>", 4 * 3504),
        ("()", "4x8xf32, affine_map<(i, j) -> (j, i)>", 4 * 32),
        ("()", "5xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>", 4 * 8),
        ("(%n)", "?xf32, strided<[1000]>", 4 * 9001),
        ("()[%n]", "4xf32, strided<[?]>", 4 * 40),
    ],
)
def test_an_allocation_counts_with_the_gaps_of_its_layout(op, field, operands, type, expected):
    text = f"func.func @f(%n: index) {{ %a = memref.{op}{operands} : memref<{type}> return }}"
    summary = bufferize_text(text, assume_dim=10).report["summary"]
    assert summary[field] == summary["bytes_allocated"] == expected
    assert (bufferize_text(text).report["summary"][field] is None) == ("?" in type)
