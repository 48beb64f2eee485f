"""No option replaces a buffer whose strides, extent or alignment the program relies on."""

import re

import pytest
from helpers.bufferization import assert_equivalent, bufferize_text
from helpers.interpreter import compute_results

from ir.core.layouts import may_self_overlap
from ir.core.types import DYNAMIC

ABI_OPTIONS = [{"deallocate": True}, {"out_params": True}, {"arena": True}]


@pytest.mark.parametrize(
    ("shape", "strides", "expected"),
    [
        ((3,), (0,), True),
        ((DYNAMIC,), (0,), True),
        ((3, 2), (1, 1), True),
        ((3, 2), (-1, 2), True),
        ((1, 2), (0, 1), False),
        ((0, 2), (1, 0), False),
        ((3, 2), (1, -3), False),
        ((3, DYNAMIC), (DYNAMIC, 1), False),
    ],
)
def test_may_self_overlap(shape, strides, expected):
    assert may_self_overlap(shape, strides) == expected


def test_optimize_builds_nothing_in_a_view_that_repeats_elements():
    text = """!any = memref<3xi32, strided<[?]>>
    func.func private @square(%out: !any, %x: i32) -> i32 {
      %t = memref.alloc() : memref<3xi32>
      linalg.fill ins(%x : i32) outs(%t : memref<3xi32>)
      linalg.add ins(%t, %t : memref<3xi32>, memref<3xi32>) outs(%t : memref<3xi32>)
      %r = affine.load %t[0] : memref<3xi32>
      memref.copy %t, %out : memref<3xi32> to !any
      return %r : i32
    }
    func.func @f(%m: memref<1xi32>, %x: i32) -> i32 {
      %view = memref.reinterpret_cast %m to offset: [0], sizes: [3], strides: [0]
          : memref<1xi32> to memref<3xi32, strided<[0]>>
      %out = memref.cast %view : memref<3xi32, strided<[0]>> to !any
      %r = call @square(%out, %x) : (!any, i32) -> i32
      return %r : i32
    }"""
    assert_equivalent(text, optimize=True)


def test_the_interpreter_updates_a_repeated_element_once_for_each_index():
    text = """!repeated = memref<3xi32, strided<[0]>>
    func.func @main() -> i32 {
      %one = arith.constant 1 : i32
      %m = memref.alloca() : memref<1xi32>
      affine.store %one, %m[0] : memref<1xi32>
      %v = memref.subview %m[0][3][0] : memref<1xi32> to !repeated
      linalg.add ins(%v, %v : !repeated, !repeated) outs(%v : !repeated)
      %r = affine.load %m[0] : memref<1xi32>
      return %r : i32
    }"""
    assert compute_results(text) == [8]


@pytest.mark.parametrize("options", ABI_OPTIONS, ids=str)
@pytest.mark.parametrize(
    "use",
    [
        "memref.reinterpret_cast %r to offset: [0], sizes: [3], strides: [1]"
        " : !any to memref<3xi32>",
        "memref.cast %r : !any to !last",
    ],
    ids=["reinterpret_cast", "cast"],
)
def test_a_result_whose_layout_the_caller_uses_is_not_copied(use, options):
    text = f"""!any = memref<1xi32, strided<[?], offset: ?>>
    !last = memref<1xi32, strided<[1], offset: 2>>
    memref.global "private" constant @g : memref<3xi32> = dense<[5, 6, 7]>
    func.func @last() -> !any {{
      %g = memref.get_global @g : memref<3xi32>
      %view = memref.subview %g[2][1][1] : memref<3xi32> to !last
      %r = memref.cast %view : !last to !any
      return %r : !any
    }}
    func.func @f() -> i32 {{
      %r = call @last() : () -> !any
      %view = {use}
      %x = affine.load %view[0] : {use.rpartition(" to ")[2]}
      return %x : i32
    }}"""
    assert_equivalent(text, **options)


@pytest.mark.parametrize("options", ABI_OPTIONS, ids=str)
def test_a_result_keeps_the_alignment_that_an_access_asserts(options):
    text = """func.func private @create() -> memref<4xf32> {
      %m = memref.alloc() {alignment = 512} : memref<4xf32>
      return %m : memref<4xf32>
    }
    func.func @f(%x: f32, %i: index) {
      %m = call @create() : () -> memref<4xf32>
      memref.store %x, %m[%i] {alignment = 512} : memref<4xf32>
      return
    }"""
    allocations = re.findall(r"memref.alloc\(\) (\S+ = \d+)?", bufferize_text(text, **options))
    assert allocations == ["{alignment = 512"]


def test_an_arena_aligns_the_source_of_a_byte_view_as_malloc_does():
    text = """func.func @f(%x: i8, %y: f64) {
      %c0 = arith.constant 0 : index
      %odd = memref.alloc() : memref<21xi8>
      %bytes = memref.alloc() : memref<8xi8>
      %view = memref.view %bytes[%c0][] : memref<8xi8> to memref<f64>
      affine.store %x, %odd[0] : memref<21xi8>
      affine.store %y, %view[] : memref<f64>
      affine.store %x, %odd[1] : memref<21xi8>
      return
    }"""
    result = bufferize_text(text, arena=True)
    assert "alignment = 16" in result
    name = re.search(r"\[(%\w+)\]\[\] : memref<\d+xi8> to memref<8xi8>", result)[1]
    assert int(re.search(rf"{name} = arith.constant (\d+)", result)[1]) % 16 == 0
