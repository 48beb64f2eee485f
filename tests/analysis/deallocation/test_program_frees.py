"""Deallocation of programs that already free, reallocate or leak some of their buffers."""

import random
import re

import pytest
from generators.focused.buffer_programs import apply_passes, execute, generate_buffer_program
from helpers.support import needs_mlir, parse_ir, run_mlir_opt
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from ir.core.diagnostics import IRError

PIPELINE = "buffer-deallocation-pipeline"
OPTION = "one-shot-bufferize bufferize-function-boundaries deallocate"
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %true = arith.constant true
  %false = arith.constant false"""


def build_module(body, functions=""):
    """Return a module whose `@main` runs `body`, with `%a` = [3], and prints `%r`[0]."""
    return f"""!b = memref<?xindex>
    {functions.replace("CONSTANTS", CONSTANTS)}
    func.func @main() {{ {CONSTANTS}
      %a = memref.alloc(%c1) : !b
      memref.store %c3, %a[%c0] : !b
      {body}
      %element = memref.load %r[%c0] : !b
      vector.print %element : index
      return
    }}"""


GROW = """func.func VISIBILITY @grow(%list: !b, %full: i1) -> !b { CONSTANTS
  %r = scf.if %full -> !b {
    %grown = memref.realloc %list(%c3) : !b to !b
    scf.yield %grown : !b
  } else { scf.yield %list : !b }
  return %r : !b
}"""
CALL_GROW = """%b = call @grow(%a, %false) : (!b, i1) -> !b
  %r = call @grow(%b, %true) : (!b, i1) -> !b"""
RELEASE = """func.func VISIBILITY @release(%list: !b) {
  memref.dealloc %list : !b
  return
}"""
CALL_RELEASE = """%r = bufferization.clone %a : !b to !b
  scf.if %false { func.call @release(%a) : (!b) -> () }"""
ADD_TO_FIRST = """%x = memref.load %m[%c0] : !b
  %y = arith.addi %x, %c1 : index
  %n = memref.alloc(%c1) : !b
  memref.store %y, %n[%c0] : !b"""

PROGRAMS = {
    "realloc-in-for": (
        """%r = scf.for %i = %c1 to %c3 step %c1 iter_args(%m = %a) -> !b {
          %n = memref.realloc %m(%i) : !b to !b
          scf.yield %n : !b
        }""",
        "",
        3,
    ),
    "realloc-in-cycle": (
        """cf.br ^loop(%a, %c1 : !b, index)
        ^loop(%m: !b, %i: index):
          %r = memref.realloc %m(%i) : !b to !b
          %next = arith.addi %i, %c1 : index
          %again = arith.cmpi ult, %i, %c3 : index
          cf.cond_br %again, ^loop(%r, %next : !b, index), ^exit
        ^exit:""",
        "",
        3,
    ),
    "realloc-of-outer-buffer-in-loop": (
        """%r = scf.for %i = %c0 to %c1 step %c1 iter_args(%m = %a) -> !b {
          %n = memref.realloc %a(%c3) : !b to !b
          scf.yield %n : !b
        }""",
        "",
        3,
    ),
    "realloc-of-either": (
        """%b = memref.alloc(%c1) : !b
        %m = arith.select %true, %a, %b : !b
        %r = memref.realloc %m(%c3) : !b to !b""",
        "",
        3,
    ),
    "realloc-in-private-callee": (CALL_GROW, GROW.replace("VISIBILITY", "private"), 3),
    "realloc-in-public-callee": (CALL_GROW, GROW.replace("VISIBILITY", ""), 3),
    "realloc-behind-public-callee": (
        CALL_GROW + "\n memref.store %c1, %r[%c1] : !b",
        GROW.replace("VISIBILITY @grow", "private @inner")
        + """func.func @grow(%list: !b, %full: i1) -> !b {
          %r = call @inner(%list, %full) : (!b, i1) -> !b
          return %r : !b
        }""",
        3,
    ),
    "free-in-private-callee": (CALL_RELEASE, RELEASE.replace("VISIBILITY", "private"), 3),
    "free-in-public-callee": (CALL_RELEASE, RELEASE.replace("VISIBILITY", ""), 3),
    "free-on-one-path": (
        "%r = bufferization.clone %a : !b to !b\n scf.if %false { memref.dealloc %a : !b }",
        "",
        3,
    ),
    "free-of-previous-iteration": (
        f"""%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%m = %a) -> !b {{
          {ADD_TO_FIRST}
          memref.dealloc %m : !b
          scf.yield %n : !b
        }}""",
        "",
        6,
    ),
    "free-of-block-argument-on-one-path": (
        """%r = bufferization.clone %a : !b to !b
        scf.execute_region {
          cf.cond_br %false, ^free(%a : !b), ^exit
        ^free(%m: !b):
          memref.dealloc %m : !b
          cf.br ^exit
        ^exit:
          scf.yield
        }""",
        "",
        3,
    ),
    "conditional-dealloc-op": (
        """%r = bufferization.clone %a : !b to !b
        %owned = bufferization.dealloc (%a, %r : !b, !b) if (%false, %true) retain (%r : !b)
        cf.assert %owned, "the retained buffer is owned" """,
        "",
        3,
    ),
    "alloca-scope-yields-either": (
        f"""%r = memref.alloca_scope -> !b {{
          %m = bufferization.clone %a : !b to !b
          {ADD_TO_FIRST}
          %either = arith.select %true, %n, %a : !b
          memref.alloca_scope.return %either : !b
        }}""",
        "",
        4,
    ),
    "buffers-in-two-reductions": (
        f"""%sums:2 = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init (%c0, %c0)
            -> (index, index) {{
          %m = bufferization.clone %a : !b to !b
          scf.reduce(%i, %i : index, index) {{
          ^bb0(%left: index, %right: index):
            {ADD_TO_FIRST}
            %z = memref.load %n[%c0] : !b
            %sum = arith.addi %left, %z : index
            scf.reduce.return %sum : index
          }}, {{
          ^bb0(%left: index, %right: index):
            scf.reduce.return %right : index
          }}
        }}
        %r = memref.alloc(%c1) : !b
        memref.store %sums#0, %r[%c0] : !b""",
        "",
        12,
    ),
    "reduction-of-buffers": (
        f"""%r = scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c3) step (%c1, %c1) init (%a) -> !b {{
          %part = memref.alloc(%c1) : !b
          scf.reduce(%part : !b) {{
          ^bb0(%m: !b, %other: !b):
            {ADD_TO_FIRST}
            scf.reduce.return %n : !b
          }}
        }}""",
        "",
        9,
    ),
    "address-is-taken": (
        """%address = memref.extract_aligned_pointer_as_index %a : !b -> index
        %r = bufferization.clone %a : !b to !b""",
        "",
        3,
    ),
    "tensor-is-carried": (
        """%t = bufferization.to_tensor %a : !b to tensor<?xindex>
        %u = scf.execute_region -> tensor<?xindex> {
          %m = bufferization.clone %a : !b to !b
          %v = bufferization.to_tensor %m : !b to tensor<?xindex>
          scf.yield %v : tensor<?xindex>
        }
        %r = bufferization.to_buffer %u : tensor<?xindex> to !b""",
        "",
        3,
    ),
}


@pytest.mark.parametrize("steps", [[PIPELINE], [PIPELINE] * 2, [OPTION + " optimize"]], ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_every_buffer_is_freed_once(name, steps):
    body, functions, expected = PROGRAMS[name]
    if name == "tensor-is-carried" and PIPELINE not in steps:
        steps = [OPTION + " dialect-filter=arith"]
    run, printed = execute(apply_passes(build_module(body, functions), *steps))
    assert (printed, run.leaks) == ([expected], [])


@needs_mlir
def test_mlir_accepts_the_results():
    results = [apply_passes(build_module(*each[:2]), PIPELINE) for each in PROGRAMS.values()]
    assert "memref.realloc" in run_mlir_opt("// -----\n".join(results), "--split-input-file")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32), st.sampled_from(["func private @f", "func @f"]))
def test_a_second_run_keeps_values_and_frees_everything(seed, header):
    text = generate_buffer_program(seed, 3, mutates=True).replace("func private @f", header)
    for steps in ([PIPELINE], [PIPELINE, PIPELINE]):
        run, printed = execute(apply_passes(text, *steps))
        assert (printed, run.leaks) == (execute(text)[1], [])


def test_a_reallocation_of_an_owned_buffer_stays():
    result = apply_passes(build_module(*PROGRAMS["realloc-in-for"][:2]), PIPELINE)
    assert (result.count("memref.realloc"), result.count("memref.copy")) == (1, 0)


def test_a_public_function_still_frees_the_argument_of_an_external_caller():
    text = "!b = memref<?xindex>\n" + GROW.replace("VISIBILITY", "").replace("CONSTANTS", CONSTANTS)
    result = apply_passes(text, PIPELINE)
    assert (result.count("memref.realloc"), result.count("memref.copy")) == (1, 0)


def test_a_buffer_is_live_until_the_last_use_of_its_address():
    text = """func.func private @kernel(i64)
    func.func @f() {
      %a = memref.alloc() : memref<4xf32>
      %address = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
      %integer = arith.index_cast %address : index to i64
      call @kernel(%integer) : (i64) -> ()
      return
    }"""
    ops = parse_ir(apply_passes(text, PIPELINE)).module.body.last.body.ops
    assert [op.name for op in ops[-3:]] == ["func.call", "memref.dealloc", "func.return"]


def test_an_allocation_in_the_region_of_an_unknown_op_is_freed():
    text = """func.func @f() {
      "my.launch"() ({
        %a = memref.alloc() : memref<4xf32>
        memref.copy %a, %a : memref<4xf32> to memref<4xf32>
        "my.end"() : () -> ()
      }) : () -> ()
      return
    }"""
    ops = parse_ir(apply_passes(text, PIPELINE)).module.body.last.body.first.body.ops
    assert [op.name for op in ops] == ["memref.alloc", "memref.copy", "memref.dealloc", "my.end"]


def test_the_free_of_a_buffer_of_unknown_origin_stays():
    text = """func.func @f(%c: i1) {
      %a = "my.alloc"() : () -> memref<4xf32>
      memref.dealloc %a : memref<4xf32>
      return
    }"""
    assert apply_passes(text, PIPELINE).count("memref.dealloc") == 1


@pytest.mark.parametrize(
    ("body", "error_op"),
    [
        (
            "%table = memref.alloca() : memref<!b>\n memref.store %a, %table[] : memref<!b>\n"
            '"my.use"(%table) : (memref<!b>) -> ()',
            "memref.store",
        ),
        ('%r = "my.region"() ({ "my.yield"(%a) : (!b) -> () }) : () -> !b', '"my.yield"'),
        (
            '"my.region"() ({ %b = memref.alloc() : !b\n "my.use"(%b) : (!b) -> () }) : () -> ()',
            '"my.use"',
        ),
    ],
    ids=["local-table", "unknown-yield", "no-terminator"],
)
def test_a_buffer_that_cannot_be_freed_is_a_located_error(body, error_op):
    text = f"!b = memref<4xf32>\nfunc.func @f() {{\n%a = memref.alloc() : !b\n{body}\nreturn }}"
    with pytest.raises(IRError, match="heap buffer") as error:
        apply_passes(text, PIPELINE)
    assert error.value.source_offset == text.index(error_op)


# The program manages `%manual`, and the pass manages `%a`.
DEFINE_MANUAL = """%manual = memref.alloc(%c1) {bufferization.manual_deallocation} : !b
  %r = bufferization.clone %a : !b to !b"""
SHARED_FREES = {
    "select": """%either = arith.select CONDITION, %a, %manual : !b
      memref.dealloc %either : !b
      scf.if CONDITION { memref.dealloc %manual : !b }""",
    "nested-view": """%either = arith.select CONDITION, %a, %manual : !b
      scf.if %true {
        %cast = memref.cast %either : !b to memref<1xindex>
        memref.dealloc %cast : memref<1xindex>
      }
      scf.if CONDITION { memref.dealloc %manual : !b }""",
    "loop": """%count = arith.select CONDITION, %c3, %c0 : index
      %last = scf.for %i = %c0 to %count step %c1 iter_args(%old = %manual) -> !b {
        %new = bufferization.clone %old : !b to !b
        memref.dealloc %old : !b
        scf.yield %new : !b
      }
      scf.if CONDITION {} else { memref.dealloc %last : !b }""",
}


@pytest.mark.parametrize("steps", [[PIPELINE], [PIPELINE] * 2, [OPTION + " optimize"]], ids=str)
@pytest.mark.parametrize("condition", ["%true", "%false"])
@pytest.mark.parametrize("name", SHARED_FREES)
def test_a_buffer_that_shares_a_free_with_a_manual_buffer_is_freed(name, condition, steps):
    body = DEFINE_MANUAL + "\n" + SHARED_FREES[name].replace("CONDITION", condition)
    run, printed = execute(apply_passes(build_module(body), *steps))
    assert (printed, run.leaks) == ([3], [])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32))
def test_a_program_with_some_manual_allocations_frees_everything(seed):
    text, rng = apply_passes(generate_buffer_program(seed, 3), PIPELINE), random.Random(seed)
    marked = "memref.alloc() {bufferization.manual_deallocation} :"
    text = re.sub(r"memref\.alloc\(\) :", lambda m: marked if rng.random() < 0.2 else m[0], text)
    try:
        result = apply_passes(text, PIPELINE)
    except IRError as error:
        assert "may not be freed" not in error.message
        reject()
    run, printed = execute(result)
    assert (printed, run.leaks) == (execute(text)[1], [])


def test_a_manual_allocation_that_the_caller_frees_is_not_cloned():
    create = """func.func private @create(%size: index) -> !b {
      %manual = memref.alloc(%size) {bufferization.manual_deallocation} : !b
      return %manual : !b
    }"""
    body = """%r = bufferization.clone %a : !b to !b
      %created = call @create(%c1) : (index) -> !b
      memref.dealloc %created : !b"""
    run, printed = execute(apply_passes(build_module(body, create), PIPELINE))
    assert (printed, run.leaks) == ([3], [])
