"""Deallocation of buffers that are only known through a `memref.view`, at another base pointer."""

import random
import re

import pytest
from generators.focused.buffer_programs import apply_passes, execute, generate_buffer_program
from helpers.support import needs_mlir, run_mlir_opt
from hypothesis import given, settings
from hypothesis import strategies as st

PIPELINE = "buffer-deallocation-pipeline"
BORROWING = PIPELINE + " private-function-dynamic-ownership"
OPTIMIZE = "one-shot-bufferize bufferize-function-boundaries deallocate optimize"


def generate_program_with_views(seed):
    """Return a random program in which most buffers are views at some offset of an allocation."""
    rng = random.Random(seed)

    def replace_allocation(match):
        name, shift = match[1], rng.choice([0, 4, 8, None])
        if shift is None:
            return match[0]
        return f"""{name}_bytes = memref.alloc() : memref<20xi8>
          {name}_shift = arith.constant {shift} : index
          {name} = memref.view {name}_bytes[{name}_shift][] : memref<20xi8> to memref<3xi32>"""

    text = generate_buffer_program(seed, 3)
    return re.sub(r"(%\w+) = memref\.alloc\(\) : memref<3xi32>", replace_allocation, text)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32))
def test_random_programs_with_views_free_every_buffer_once(seed):
    text = generate_program_with_views(seed)
    for steps in ([PIPELINE], [BORROWING], [PIPELINE, PIPELINE]):
        run, printed = execute(apply_passes(text, *steps))
        assert (printed, run.leaks) == (execute(text)[1], [])


MODULE = """!bytes = memref<48xi8>
!b = memref<4xi32>
HELPER
func.func private @create(%c: i1, %shift: index) -> !b {
  %seven = arith.constant 7 : i32
  %bytes = memref.alloc() : !bytes
  %other = memref.alloc() : !b
  SELECT
  linalg.fill ins(%seven : i32) outs(%r : !b)
  return %r : !b
}
func.func @main() {
  %c = arith.constant CONDITION
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %r = call @create(%c, %c16) : (i1, index) -> !b
  %x = memref.load %r[%c0] : !b
  vector.print %x : i32
  return
}"""
VIEW = "%view = memref.view %bytes[%shift][] : !bytes to !b\n"
SELECT = "%r = arith.select %c, %view, %other : !b\n"
SIGNATURE = "(%c: i1, %shift: index, %bytes: !bytes, %other: !b)"
CALL = "call @helper(%c, %shift, %bytes, %other) : (i1, index, !bytes, !b) -> "
PROGRAMS = {
    "select": ("", VIEW + SELECT),
    "view-of-view": (
        "",
        """%half = memref.view %bytes[%shift][] : !bytes to memref<32xi8>
        %view = memref.view %half[%shift][] : memref<32xi8> to !b\n"""
        + SELECT,
    ),
    "view-in-callee": (
        f"func.func private @helper{SIGNATURE} -> !b {{ {VIEW} return %view : !b }}",
        f"%view = {CALL} !b\n" + SELECT,
    ),
    "selection-in-callee": (
        f"func.func private @helper{SIGNATURE} -> !b {{ {VIEW + SELECT} return %r : !b }}",
        f"%r = {CALL} !b",
    ),
    "view-passed-through-callee": (
        "func.func private @pick(%c: i1, %view: !b, %other: !b) -> !b"
        f" {{ {SELECT} return %r : !b }}",
        VIEW + "%r = call @pick(%c, %view, %other) : (i1, !b, !b) -> !b",
    ),
    "view-of-other-result": (
        f"""func.func private @helper(%c: i1, %shift: index, %other: !b) -> (!bytes, !b) {{
          %bytes = memref.alloc() : !bytes
          {VIEW + SELECT}
          return %bytes, %r : !bytes, !b
        }}""",
        "%owner, %r = call @helper(%c, %shift, %other) : (i1, index, !b) -> (!bytes, !b)",
    ),
    "through-table": (
        "",
        VIEW
        + """%table = memref.alloca() : memref<!b>
        memref.store %other, %table[] : memref<!b>
        scf.if %c { memref.store %view, %table[] : memref<!b> }
        %r = memref.load %table[] : memref<!b>""",
    ),
}


def build_module(name, condition):
    helper, body = PROGRAMS[name]
    return MODULE.replace("HELPER", helper).replace("SELECT", body).replace("CONDITION", condition)


@pytest.mark.parametrize("steps", [[PIPELINE], [PIPELINE] * 2, [BORROWING], [OPTIMIZE]], ids=str)
@pytest.mark.parametrize("condition", ["true", "false"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_view_that_is_returned_on_one_path_keeps_its_allocation(name, condition, steps):
    run, printed = execute(apply_passes(build_module(name, condition), *steps))
    assert (printed, run.leaks) == ([7], [])


@needs_mlir
def test_mlir_accepts_the_results():
    results = [apply_passes(build_module(name, "true"), PIPELINE) for name in PROGRAMS]
    assert "arith.subi" in run_mlir_opt("// -----\n".join(results), "--split-input-file")
