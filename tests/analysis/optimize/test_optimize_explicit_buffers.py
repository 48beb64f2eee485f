"""No rewrite on tensors changes a buffer that the program frees, or its memory space."""

import pytest
from helpers.bufferization import assert_equivalent, bufferize_text, create_request

from analysis.driver.pipeline import run_bufferization

SMALL, LARGE = "tensor<2xi32>", "tensor<4xi32>"
REASSEMBLY = f"""%part = tensor.extract_slice %base[0][2][1] : {LARGE} to {SMALL}
  %sum = linalg.add ins(%part, %s : {SMALL}, {SMALL}) outs(%part : {SMALL}) -> {SMALL}
  %r = tensor.concat dim(0) %sum, %s : ({SMALL}, {SMALL}) -> {LARGE}"""
READ = f"%x = tensor.extract %r[%c1] : {LARGE}"
FREE_RESULT = f"bufferization.dealloc_tensor %r : {LARGE}"


def create_function(body):
    return f"""func.func @f(%s: {SMALL}, %l: {LARGE}, %c: i1, %k: i32) -> i32 {{
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      {body}
      return %x : i32
    }}"""


@pytest.mark.parametrize(
    "body",
    [
        REASSEMBLY.replace("%base", "%l"),
        f"""%init = bufferization.alloc_tensor() copy(%l) : {LARGE}
        %r = scf.for %i = %c1 to %c3 step %c1 iter_args(%old = %init) -> {LARGE} {{
          %empty = tensor.empty() : {LARGE}
          %new = linalg.mul ins(%old, %l : {LARGE}, {LARGE}) outs(%empty : {LARGE}) -> {LARGE}
          bufferization.dealloc_tensor %old : {LARGE}
          scf.yield %new : {LARGE}
        }}""",
    ],
    ids=["concat", "loop"],
)
def test_optimize_keeps_the_buffer_of_a_freed_tensor(body):
    text = create_function(f"{body}\n{READ}\n{FREE_RESULT}")
    assert_equivalent(text, optimize=True, allow_return_allocs_from_loops=True)


@pytest.mark.parametrize(
    ("free", "codes"),
    [
        (f"bufferization.dealloc_tensor %filled : {SMALL}", ["destination-built-in-place"]),
        (f"call @release(%filled) : ({SMALL}) -> ()", []),
    ],
    ids=["here", "in-a-callee"],
)
def test_a_freed_tensor_is_not_built_in_its_destination(free, codes):
    text = create_function(f"""%empty = tensor.empty() : {SMALL}
      %filled = linalg.fill ins(%k : i32) outs(%empty : {SMALL}) -> {SMALL}
      %r = tensor.insert_slice %filled into %l[1][2][1] : {SMALL} into {LARGE}
      {free}\n{READ}""")
    text += f"""func.func private @release(%t: {SMALL}) {{
      bufferization.dealloc_tensor %t : {SMALL}
      return
    }}"""
    result = run_bufferization(create_request(text, eliminate_empty_tensors=True))
    assert "memref.alloc" in result.text
    assert [warning["code"] for warning in result.report["warnings"]] == codes


def test_a_concat_of_parts_in_another_memory_space_stays_in_the_default_one():
    text = create_function(f"""
      %base = bufferization.alloc_tensor() copy(%l) {{memory_space = 1 : i64}} : {LARGE}
      {REASSEMBLY.replace("%r =", "%joined =")}
      %r = arith.select %c, %joined, %l : {LARGE}\n{READ}""")
    assert_equivalent(text, optimize=True)


def test_a_pad_keeps_the_memory_space_of_its_source():
    text = create_function(f"""
      %source = bufferization.alloc_tensor() copy(%s) {{memory_space = 1 : i64}} : {SMALL}
      %r = tensor.pad %source low[1] high[1] {{
      ^bb0(%i: index):
        tensor.yield %k : i32
      }} : {SMALL} to {LARGE}\n{READ}""")
    assert ": memref<4xi32, 1>" in bufferize_text(text, generalize_pad=True)
