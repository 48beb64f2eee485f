"""The warnings that do not follow from a single soundness fix at a single operand."""

import re
from itertools import product

import pytest
from helpers.bufferization import assert_equivalent, bufferize_text, create_request
from helpers.support import needs_mlir, parse_ir, run_mlir_opt

from analysis.driver.pipeline import run_bufferization
from analysis.report.explanations.warnings import ADVISORY_PAGES
from ir.analysis.surjectivity import is_surjective
from ir.core.diagnostics import IRError


def get_report(text, **options):
    return run_bufferization(create_request(text, **options)).report


def get_warning_codes(text, **options):
    return sorted({warning["code"] for warning in get_report(text, **options)["warnings"]})


@pytest.mark.parametrize("page", ADVISORY_PAGES, ids=lambda page: page.code)
def test_advisory_example_has_only_its_own_warning(page):
    (warning,) = get_report(page.example, **page.options)["warnings"]
    assert warning["code"] == page.code
    assert "can miscompile" not in warning["message"]


def test_two_soundness_fixes_that_force_one_copy_both_warn():
    text = """
    func.func @f(%t: tensor<2xi32>, %x: i32, %i: index) -> (tensor<2xi32>, i32) {
      %c0 = arith.constant 0 : index
      %picked = scf.index_switch %i -> tensor<2xi32> default { scf.yield %t : tensor<2xi32> }
      %r = tensor.generate {
      ^bb0(%k: index):
        %new = tensor.insert %x into %picked[%k] : tensor<2xi32>
        %first = tensor.extract %new[%c0] : tensor<2xi32>
        tensor.yield %first : i32
      } : tensor<2xi32>
      %old = tensor.extract %t[%c0] : tensor<2xi32>
      return %r, %old : tensor<2xi32>, i32
    }"""
    assert get_warning_codes(text) == ["repeated-body", "switch-alias"]
    assert_equivalent(text)


def build_forall(read_offset, write_offset, source="%out", bound="8"):
    return f"""
    func.func @f(%t: tensor<?xf32>, %n: index) -> tensor<?xf32> {{
      %r = scf.forall (%i) in ({bound}) shared_outs(%out = %t) -> tensor<?xf32> {{
        %from = affine.apply affine_map<(i)[n] -> ({read_offset})>(%i)[%n]
        %to = affine.apply affine_map<(i)[n] -> ({write_offset})>(%i)[%n]
        %part = tensor.extract_slice {source}[%from] [1] [1] : tensor<?xf32> to tensor<1xf32>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %part into %out[%to] [1] [1]
              : tensor<1xf32> into tensor<?xf32>
        }}
      }}
      return %r : tensor<?xf32>
    }}"""


@pytest.mark.parametrize(
    "arguments",
    [
        ("i", "7 - i"),
        ("i", "n - 1 - i", "%out", "%n"),
        ("i + 3", "i"),
        ("0", "i"),
        ("i", "i floordiv 2", "%t"),
    ],
    ids=str,
)
def test_forall_with_intersecting_threads_has_only_a_race_warning(arguments):
    assert get_warning_codes(build_forall(*arguments)) == ["data-race"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("i", "i"),
        ("i", "7 - i", "%t"),
        ("i + 8", "i"),
        ("i + n", "i", "%out", "%n"),
        ("2 * i + 1", "2 * i"),
        ("i", "7 - i", "%out", "1"),
    ],
    ids=str,
)
def test_forall_with_disjoint_threads_has_no_race_warning(arguments):
    assert "data-race" not in get_warning_codes(build_forall(*arguments))


@pytest.mark.parametrize(
    ("row", "column", "steps", "has_race"),
    [
        ("4 * i", "4 * j", "1, 1", False),
        ("2 * j", "28 - i", "4, 2", False),
        ("3 * i", "4 * j", "1, 1", True),
        ("4 * i", "j", "1, 3", True),
        ("4 * i", "4 * i", "1, 1", True),
        ("4 * i + 4 * j", "0", "1, 1", True),
    ],
)
def test_tiles_race_unless_each_induction_variable_skips_a_whole_tile(row, column, steps, has_race):
    text = f"""
    func.func @tile(%t: tensor<64x64xf32>, %part: tensor<4x4xf32>) -> tensor<64x64xf32> {{
      %r = scf.forall (%i, %j) = (0, 0) to (8, 8) step ({steps}) shared_outs(%out = %t)
          -> tensor<64x64xf32> {{
        %row = affine.apply affine_map<(i, j) -> ({row})>(%i, %j)
        %column = affine.apply affine_map<(i, j) -> ({column})>(%i, %j)
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %part into %out[%row, %column] [4, 4] [1, 1]
              : tensor<4x4xf32> into tensor<64x64xf32>
        }}
      }}
      return %r : tensor<64x64xf32>
    }}"""
    assert ("data-race" in get_warning_codes(text)) == has_race


@pytest.mark.parametrize(
    ("global_visibility", "setter_visibility", "expected"),
    [("public", "private", True), ("private", "", True), ("private", "private", False)],
)
def test_external_call_may_store_to_a_global_that_it_can_reach(
    global_visibility, setter_visibility, expected
):
    text = f"""
    ml_program.global {global_visibility} mutable @state(dense<1> : tensor<2xi32>) : tensor<2xi32>
    func.func private @external()
    func.func private @indirection() {{
      call @external() : () -> ()
      return
    }}
    func.func {setter_visibility} @reset(%t: tensor<2xi32>) {{
      ml_program.global_store @state = %t : tensor<2xi32>
      return
    }}
    func.func @read(%i: index) -> i32 {{
      %old = ml_program.global_load @state : tensor<2xi32>
      call @indirection() : () -> ()
      %element = tensor.extract %old[%i] : tensor<2xi32>
      return %element : i32
    }}"""
    report = get_report(text)
    assert ("global-overwritten" in [copy["code"] for copy in report["copies"]]) is expected
    assert get_warning_codes(text) == ["global-load-outlives-store"] * expected


def test_buffer_that_is_stored_in_memory_outlives_every_later_write():
    text = """
    func.func @f(%table: memref<memref<2xi32>>, %x: i32, %i: index) -> tensor<2xi32> {
      %t = tensor.splat %x : tensor<2xi32>
      %buffer = bufferization.to_buffer %t read_only : tensor<2xi32> to memref<2xi32>
      memref.store %buffer, %table[] : memref<memref<2xi32>>
      %new = tensor.insert %x into %t[%i] : tensor<2xi32>
      return %new : tensor<2xi32>
    }"""
    assert get_warning_codes(text) == ["buffer-outlives-tensor"]
    assert bufferize_text(text).count("memref.copy") == 1


@needs_mlir
@pytest.mark.parametrize(
    "second",
    [
        "arith.constant dense<3> : tensor<2xi32>",
        "tensor.splat %x : tensor<2xi32>",
        "bufferization.alloc_tensor() : tensor<2xi32>",
    ],
)
@pytest.mark.parametrize(
    "headers",
    [
        ("scf.if %c -> tensor<2xi32>", "else"),
        ("scf.index_switch %i -> tensor<2xi32> case 0", "default"),
    ],
)
def test_result_of_branches_has_the_layout_that_mlir_infers(headers, second):
    text = f"""
    func.func @f(%c: i1, %i: index, %x: i32) -> tensor<2xi32> {{
      %r = {headers[0]} {{
        %a = tensor.from_elements %x, %x : tensor<2xi32>
        scf.yield %a : tensor<2xi32>
      }} {headers[1]} {{
        %b = {second}
        scf.yield %b : tensor<2xi32>
      }}
      return %r : tensor<2xi32>
    }}"""
    expected = run_mlir_opt(text, "--one-shot-bufferize=bufferize-function-boundaries")
    assert re.findall("func.func.*", bufferize_text(text)) == re.findall("func.func.*", expected)


def test_gpu_module_stays_on_tensors_and_is_reported():
    text = """
    "gpu.module"() <{sym_name = "kernels"}> ({
      func.func @identity(%t: tensor<8xf32>) -> tensor<8xf32> {
        return %t : tensor<8xf32>
      }
    }) : () -> ()"""
    result = run_bufferization(create_request(text))
    assert "memref" not in result.text
    assert [entry["op"] for entry in result.report["left_on_tensors"]] == ["gpu.module"]


def parse_map(results):
    text = f'"test.op"() {{map = affine_map<(i, j) -> ({results})>}} : () -> ()'
    return parse_ir(text).module.body.first.attrs["map"]


@pytest.mark.parametrize(
    ("results", "shape"),
    [
        ("j, (i + j) mod 1000", (1000, 1000)),
        ("999 - i, j", (1000, 1000)),
        ("i * 1000 + j", (1000000,)),
        ("i floordiv 10, i mod 10, j", (100, 10, 1000)),
        ("(3 * i + j floordiv 2) mod 1000, j", (1000, 1000)),
    ],
)
def test_large_bijection_is_surjective(results, shape):
    assert is_surjective(parse_map(results), (1000, 1000), shape)


def test_surjectivity_agrees_with_enumeration():
    exprs = ["i", "j", "i + j", "2 * i + j", "3 - i", "(i + j) mod 4", "(2 * i) mod 4", "i mod 2"]
    exprs += ["i floordiv 2", "(2 * i + j) floordiv 2", "(2 * i + j) mod 2", "3 * i + j", "0"]
    for first, second, loop_sizes in product(exprs, exprs, [(4, 4), (4, 2), (3, 2)]):
        map = parse_map(f"{first}, {second}")
        image = {tuple(map.evaluate(point)) for point in product(*[range(n) for n in loop_sizes])}
        for padding in (0, 1):
            shape = tuple(max(indices) + 1 + padding for indices in zip(*image, strict=True))
            if padding and any(dim >= 0 for dim in map.result_dims):
                continue  # The size of such a dimension defines the size of its loop.
            expected = len(image) == shape[0] * shape[1]
            assert is_surjective(map, loop_sizes, shape) is expected, (map.text, loop_sizes, shape)


WITHOUT_FUNC = {"dialect_filter": "linalg,arith,scf,bufferization"}


def test_filtered_function_warns_about_contents_that_mlir_does_not_copy():
    text = """
    func.func @square(%x: i32) -> tensor<2xi32> {
      %empty = bufferization.alloc_tensor() : tensor<2xi32>
      %t = linalg.fill ins(%x : i32) outs(%empty : tensor<2xi32>) -> tensor<2xi32>
      %r = linalg.map outs(%t : tensor<2xi32>) (%old: i32) {
        %new = arith.muli %old, %old : i32
        linalg.yield %new : i32
      }
      return %r : tensor<2xi32>
    }"""
    assert get_warning_codes(text) == []  # MLIR, too, updates `%t` in place.
    assert get_warning_codes(text, **WITHOUT_FUNC) == ["partial-write"]


def test_filtered_function_may_materialize_in_the_result_of_a_filtered_op():
    text = """
    func.func @f(%t: tensor<2xi32>) -> tensor<2xi32> {
      %empty = tensor.empty() : tensor<2xi32>
      %r = bufferization.materialize_in_destination %t in %empty
          : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }"""
    assert get_warning_codes(text, **WITHOUT_FUNC) == ["unmodeled-op"]
    assert_equivalent(text, **WITHOUT_FUNC)
    with pytest.raises(IRError, match="would write to read-only buffer"):
        bufferize_text(text, dialect_filter="func,bufferization")


def test_filtered_function_may_yield_the_result_of_a_filtered_op():
    text = """
    func.func @f(%t: tensor<2xindex>) -> tensor<2xindex> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %t) -> tensor<2xindex> {
        %new = tensor.insert %i into %a[%i] : tensor<2xindex>
        scf.yield %new : tensor<2xindex>
      }
      return %r : tensor<2xindex>
    }"""
    assert_equivalent(text, **WITHOUT_FUNC)
    with pytest.raises(IRError, match="is not equivalent"):
        bufferize_text(text, dialect_filter="func,arith,scf")


def test_yield_that_is_copied_only_because_of_a_switch_alias_warns():
    text = """
    func.func @f(%t: tensor<2xi32>, %x: i32, %n: index) -> tensor<2xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %outer = arith.constant dense<[1, 2]> : tensor<2xi32>
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %t) -> tensor<2xi32> {
        %picked = scf.index_switch %i -> tensor<2xi32> default { scf.yield %outer : tensor<2xi32> }
        scf.yield %picked : tensor<2xi32>
      }
      %new = tensor.insert %x into %r[%c0] : tensor<2xi32>
      return %new : tensor<2xi32>
    }"""
    assert get_warning_codes(text, allow_return_allocs_from_loops=True) == ["switch-alias"]
    assert_equivalent(text, allow_return_allocs_from_loops=True)
