"""A store to a global or a memref never copies between overlapping views."""

import pytest
from helpers.bufferization import assert_equivalent, create_request

from analysis.driver.pipeline import run_bufferization

T = "tensor<3xi32>"


def assert_copies_and_warnings(text, copy_count, codes):
    assert_equivalent(text)
    assert_equivalent(text, optimize=True)
    report = run_bufferization(create_request(text)).report
    assert report["summary"]["copies"] == copy_count
    assert {warning["code"] for warning in report["warnings"]} - {"global-store-operand"} == codes


@pytest.mark.parametrize(
    ("view", "is_reordered"), [("[2][3][-1]", True), ("[1][3][0]", True), ("[0][3][1]", False)]
)
def test_a_view_of_a_global_is_stored_in_it(view, is_reordered):
    text = f"""ml_program.global private mutable @g(dense<[5, 6, 7]> : {T}) : {T}
    func.func @f() {{
      %old = ml_program.global_load @g : {T}
      %view = tensor.extract_slice %old{view} : {T} to {T}
      ml_program.global_store @g = %view : {T}
      return
    }}"""
    assert_equivalent(text)
    assert ("memref.alloc" in run_bufferization(create_request(text)).text) == is_reordered


@pytest.mark.parametrize(
    ("source", "dest_offset", "copy_count", "codes"),
    [
        ("[2][3][-1]", 0, 2, {"reversed-slice"}),
        ("[0][3][1]", 1, 2, {"reversed-slice"}),
        ("[%i][3][1]", 1, 2, {"reversed-slice"}),
        ("[0][3][1]", 3, 1, set()),
        ("[1][3][1]", 1, 0, set()),
    ],
    ids=["reversed", "shifted", "dynamic", "disjoint", "same"],
)
def test_a_view_of_a_memref_is_materialized_in_it(source, dest_offset, copy_count, codes):
    dest = f"memref<3xi32, strided<[1], offset: {dest_offset}>>"
    text = f"""func.func @f(%m: memref<6xi32>, %c: i1) {{
      %i = arith.index_castui %c : i1 to index
      %t = bufferization.to_tensor %m restrict writable : memref<6xi32> to tensor<6xi32>
      %view = tensor.extract_slice %t{source} : tensor<6xi32> to {T}
      %new = linalg.add ins(%view, %view : {T}, {T}) outs(%view : {T}) -> {T}
      %dest = memref.subview %m[{dest_offset}][3][1] : memref<6xi32> to {dest}
      bufferization.materialize_in_destination %new in writable %dest : ({T}, {dest}) -> ()
      return
    }}"""
    assert_copies_and_warnings(text, copy_count, codes)


GLOBAL = "%m = memref.get_global @g : memref<3xi32>\n%dest = memref.get_global @g : memref<3xi32>"
SELECTED = """%m = memref.cast %a : memref<3xi32> to memref<3xi32>
%dest = arith.select %c, %b, %a : memref<3xi32>"""
REVERSED = f"%source = tensor.extract_slice %t[2][3][-1] : {T} to {T}"
CHOSEN = f"%source = arith.select %c, %t, %other : {T}"


@pytest.mark.parametrize("memrefs", [GLOBAL, SELECTED], ids=["global", "select"])
@pytest.mark.parametrize(
    ("source", "copy_count", "codes"),
    [(REVERSED, 2, {"reversed-slice"}), (CHOSEN, 1, set())],
    ids=["reversed", "in-order"],
)
def test_the_destination_is_another_value_for_the_same_memory(memrefs, source, copy_count, codes):
    text = f"""memref.global "private" @g : memref<3xi32> = dense<[5, 6, 7]>
    func.func @f(%a: memref<3xi32>, %b: memref<3xi32>, %other: {T}, %c: i1) {{
      {memrefs}
      %t = bufferization.to_tensor %m restrict : memref<3xi32> to {T}
      {source}
      bufferization.materialize_in_destination %source in writable %dest
          : ({T}, memref<3xi32>) -> ()
      return
    }}"""
    assert_copies_and_warnings(text, copy_count, codes)


def test_a_tensor_of_a_memref_that_repeats_elements_is_not_written_in_place():
    text = f"""!repeated = memref<3xi32, strided<[0]>>
    func.func @f(%m: memref<1xi32>, %x: i32) -> {T} {{
      %c0 = arith.constant 0 : index
      %view = memref.subview %m[0][3][0] : memref<1xi32> to !repeated
      %t = bufferization.to_tensor %view restrict writable : !repeated to {T}
      %new = tensor.insert %x into %t[%c0] : {T}
      return %new : {T}
    }}"""
    assert_copies_and_warnings(text, 1, {"zero-stride"})


def test_a_loaded_global_that_a_loop_copies_needs_no_second_copy():
    text = f"""ml_program.global private mutable @g(dense<[5, 6, 7]> : {T}) : {T}
    func.func @f(%new: {T}) -> {T} {{
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %old = ml_program.global_load @g : {T}
      %r = scf.for %i = %c1 to %c3 step %c1 iter_args(%t = %old) -> {T} {{
        ml_program.global_store @g = %new : {T}
        scf.yield %t : {T}
      }}
      return %r : {T}
    }}"""
    assert_copies_and_warnings(text, 2, set())
