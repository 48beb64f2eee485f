"""An allocation whose free the program keeps must provably be freed on every path."""

import pytest
from generators.focused.buffer_programs import apply_passes, execute

from ir.core.diagnostics import IRError

PIPELINE = "buffer-deallocation-pipeline"


def build_module(body, c="true", d="true"):
    """Return a module that runs `body` on `%a`, which shares `@release` with a manual buffer."""
    return f"""!b = memref<4xf32>
    func.func private @release(%buffer: !b) {{
      memref.dealloc %buffer : !b
      return
    }}
    func.func private @release_if(%buffer: !b, %owned: i1) {{
      bufferization.dealloc (%buffer : !b) if (%owned)
      return
    }}
    func.func private @release_later(%buffer: !b, %again: i1) {{
      %false = arith.constant false
      scf.if %again {{
        func.call @release_later(%buffer, %false) : (!b, i1) -> ()
      }} else {{
        func.call @release(%buffer) : (!b) -> ()
      }}
      return
    }}
    func.func private @run(%c: i1, %d: i1, %n: index) {{
      %true = arith.constant true
      %false = arith.constant false
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %manual = memref.alloc() {{bufferization.manual_deallocation}} : !b
      %a = memref.alloc() : !b
      {body}
      call @release_if(%manual, %false) : (!b, i1) -> ()
      call @release(%manual) : (!b) -> ()
      return
    }}
    func.func @main() {{
      %c = arith.constant {c}
      %d = arith.constant {d}
      %n = arith.constant 3 : index
      call @run(%c, %d, %n) : (i1, i1, index) -> ()
      return
    }}"""


def release_if(flag, buffer):
    return f"scf.if {flag} {{ func.call @release({buffer}) : (!b) -> () }}\n"


BRANCH = """%r, %owned = scf.if %c -> (!b, i1) {
    scf.yield %a, FLAG : !b, i1
  } else {
    func.call @release(%a) : (!b) -> ()
    scf.yield %manual, %false : !b, i1
  }\n"""
LOOP = f"""%r, %owned = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a, %flag = %true)
      -> (!b, i1) {{
    %new = memref.alloc() : !b
    {release_if("%flag", "%old")}
    scf.yield %new, FLAG : !b, i1
  }}\n"""
# Each program is correct with `%true` for FLAG, and may leak with `%d`.
PROGRAMS = {
    "flag-of-branch": BRANCH + release_if("%owned", "%r"),
    "flag-of-loop": LOOP + release_if("%owned", "%r"),
    "flag-of-block": f"""cf.br ^next(%a, FLAG : !b, i1)
      ^next(%r: !b, %owned: i1):
      {release_if("%owned", "%r")}""",
    "flag-of-call": "call @release_if(%a, FLAG) : (!b, i1) -> ()",
    "dealloc-op": BRANCH + "bufferization.dealloc (%r : !b) if (%owned)",
    "retained": """%r = arith.select %c, %a, %manual : !b
      %owned = bufferization.dealloc (%a : !b) if (%true) retain (%r : !b)
      %flag = arith.andi %owned, FLAG : i1
      bufferization.dealloc (%r : !b) if (%flag)""",
    "complementary-conditions": "%not = arith.xori %c, FLAG : i1\n"
    + release_if("%c", "%a")
    + release_if("%not", "%a"),
    "pointer-comparison": """%r = arith.select %c, %a, %manual : !b
      %p = memref.extract_aligned_pointer_as_index %a : !b -> index
      %q = memref.extract_aligned_pointer_as_index %r : !b -> index
      %different = arith.cmpi ne, %p, %q : index
      %same = arith.cmpi eq, %p, %q : index
      %owned = arith.andi %same, FLAG : i1\n"""
    + release_if("%different", "%a")
    + release_if("%owned", "%r"),
    "carried-address": """%p = memref.extract_aligned_pointer_as_index %a : !b -> index
      cf.br ^next(%p : index)
      ^next(%address: index):
      scf.if FLAG { memref.dealloc %a : !b }""",
    "recursion": "scf.if FLAG { func.call @release_later(%a, %c) : (!b, i1) -> () }",
}


@pytest.mark.parametrize("condition", ["true", "false"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_flag_that_is_true_for_the_allocation_is_accepted(name, condition):
    text = build_module(PROGRAMS[name].replace("FLAG", "%true"), condition)
    assert execute(apply_passes(text, PIPELINE))[0].leaks == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_flag_that_may_be_false_is_a_located_error(name):
    condition = "false" if name == "complementary-conditions" else "true"
    text = build_module(PROGRAMS[name].replace("FLAG", "%d"), condition, "false")
    assert execute(text)[0].leaks
    with pytest.raises(IRError, match="may not be freed on every path") as error:
        apply_passes(text, PIPELINE)
    assert "memref.alloc() :" in text[error.value.source_offset :].split("\n")[0]


ASYNCHRONOUS = """func.func @f(%c: i1) {
  %a = memref.alloc() : memref<4xf32>
  %token = "my.start"(%a) : (memref<4xf32>) -> !async.token
  "my.wait"(%token) : (!async.token) -> ()
  FREE
  return
}"""
FREE = "memref.dealloc %a : memref<4xf32>"


def test_an_asynchronously_accessed_buffer_must_be_freed_on_every_path():
    on_both_paths = ASYNCHRONOUS.replace("FREE", f"scf.if %c {{ {FREE} }} else {{ {FREE} }}")
    assert apply_passes(on_both_paths, PIPELINE).count("memref.dealloc") == 2
    with pytest.raises(IRError, match="may not be freed on every path"):
        apply_passes(ASYNCHRONOUS.replace("FREE", f"scf.if %c {{ {FREE} }}"), PIPELINE)


def test_a_buffer_is_freed_although_its_callee_frees_another_result_of_a_call():
    text = """!b = memref<4xf32>
    func.func private @pair(%a: !b, %c: i1) -> (!b, !b) {
      %manual = memref.alloc() {bufferization.manual_deallocation} : !b
      %r = arith.select %c, %a, %a : !b
      %view = memref.reinterpret_cast %r to offset: [0], sizes: [4], strides: [1] : !b to !b
      return %view, %manual : !b, !b
    }
    func.func private @use(%a: !b, %c: i1) {
      %same, %manual = call @pair(%a, %c) : (!b, i1) -> (!b, !b)
      memref.dealloc %manual : !b
      return
    }
    func.func @main() {
      %c = arith.constant true
      %a = memref.alloc() : !b
      call @use(%a, %c) : (!b, i1) -> ()
      memref.dealloc %a : !b
      return
    }"""
    result = apply_passes(text, PIPELINE + " private-function-dynamic-ownership")
    assert execute(result)[0].leaks == []


REVEALED_ALIAS = """!b = memref<4xf32>
func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
  %a = memref.alloc() : !b
  %whole = bufferization.to_tensor %a restrict writable : !b to tensor<4xf32>
  %updated = tensor.insert_slice %t into %whole[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
  %b = bufferization.to_buffer %updated : tensor<4xf32> to !b
  %p = memref.extract_aligned_pointer_as_index %a : !b -> index
  %q = memref.extract_aligned_pointer_as_index %b : !b -> index
  %same = arith.cmpi eq, %p, %q : index
  %other = arith.cmpi PREDICATE, %q, %p : index
  scf.if %other { memref.dealloc %a : !b }
  bufferization.dealloc (%b : !b) if (%same)
  return %t : tensor<4xf32>
}"""


def test_a_comparison_of_base_pointers_reveals_an_alias():
    result = apply_passes(REVEALED_ALIAS.replace("PREDICATE", "ne"), PIPELINE)
    assert "memref.dealloc" in result
    with pytest.raises(IRError, match="may not be freed on every path"):
        apply_passes(REVEALED_ALIAS.replace("PREDICATE", "eq"), PIPELINE)
