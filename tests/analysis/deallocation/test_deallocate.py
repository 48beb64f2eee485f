"""Deallocation, checked by the interpreter for leaks, double frees and uses after free."""

from functools import partial

import pytest
from generators.focused.buffer_programs import apply_passes, execute, generate_buffer_program
from helpers.support import needs_mlir, parse_ir, run_mlir_opt
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.deallocation.driver import deallocate_buffers
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCode
from analysis.interface.ownership import ResultOwner
from ir.core.diagnostics import IRError

CLONING = partial(deallocate_buffers, allow_borrowed_results=False)
BORROWING = partial(deallocate_buffers, allow_borrowed_results=True)
ROW = "memref<4xf32>"


def deallocate_text(text, step=CLONING):
    return apply_passes(text.replace("ROW", ROW), step)


def get_op_names(text):
    return [op.name for op in parse_ir(text).module.body.ops[-1].body.ops]


def get_result_owners(text, step):
    context = PassContext(parse_ir(text.replace("ROW", ROW)))
    step(context)
    return context.ownership.result_owners[context.program.module.body.last]


def has_static_ownership(text):
    return "aligned_pointer" not in text and "arith.constant true" not in text


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1 << 32))
def test_every_buffer_is_freed_once_and_after_its_last_use(seed):
    text = generate_buffer_program(seed, 3)
    before, expected = execute(text)
    assert before.leaks
    for step in (CLONING, BORROWING):
        run, printed = execute(apply_passes(text, step))
        assert (printed, run.leaks) == (expected, [])


@needs_mlir
def test_mlir_reads_the_result():
    results = [apply_passes(generate_buffer_program(seed, 4), CLONING) for seed in range(8)]
    assert "memref.dealloc" in run_mlir_opt("// -----\n".join(results), "--split-input-file")


def test_a_buffer_is_live_from_its_first_use_to_the_last_use_of_a_view():
    result = deallocate_text("""func.func @f(%x: f32, %i: index) -> f32 {
      %a = memref.alloc() : ROW
      %b = memref.alloc() : ROW
      %view = memref.cast %a : ROW to memref<?xf32>
      %y = memref.load %view[%i] : memref<?xf32>
      memref.store %y, %b[%i] : ROW
      return %y : f32
    }""")
    steps = "alloc cast load dealloc alloc store dealloc".split()
    assert get_op_names(result) == [f"memref.{step}" for step in steps] + ["func.return"]


REPLACING_LOOP = """func.func @f(%n: index, %argument: ROW) -> ROW {
  %own = memref.alloc() : ROW
  %r = scf.for %i = %n to %n step %n iter_args(%old = INIT) -> ROW {
    %new = memref.alloc() : ROW
    memref.copy %old, %new : ROW to ROW
    scf.yield %new : ROW
  }
  return %r : ROW
}"""


def test_a_loop_that_replaces_its_own_buffer_needs_no_flag():
    result = deallocate_text(REPLACING_LOOP.replace("INIT", "%own"))
    assert has_static_ownership(result)
    assert (result.count("memref.dealloc"), result.count("memref.copy")) == (1, 1)


def test_a_loop_that_starts_on_an_argument_needs_a_flag_but_no_addresses():
    result = deallocate_text(REPLACING_LOOP.replace("INIT", "%argument"))
    assert f"-> ({ROW}, i1)" in result
    assert "aligned_pointer" not in result


@pytest.mark.parametrize(
    "choice",
    [
        "arith.select %c, %a, %b : ROW",
        "scf.if %c -> ROW { scf.yield %a : ROW } else { scf.yield %b : ROW }",
    ],
)
def test_the_buffer_that_is_not_chosen_is_freed_without_a_flag(choice):
    result = deallocate_text(f"""func.func @f(%c: i1) -> ROW {{
      %a = memref.alloc() : ROW
      %b = memref.alloc() : ROW
      %r = {choice}
      return %r : ROW
    }}""")
    assert has_static_ownership(result)
    assert (result.count("memref.dealloc"), result.count("memref.copy")) == (2, 0)


def test_a_buffer_outlives_a_choice_between_it_and_an_argument():
    result = deallocate_text("""func.func @f(%c: i1, %argument: ROW, %i: index) -> f32 {
      %a = memref.alloc() : ROW
      %r = arith.select %c, %a, %argument : ROW
      %x = memref.load %r[%i] : ROW
      return %x : f32
    }""")
    assert get_op_names(result)[:4] == [
        "memref.alloc",
        "arith.select",
        "memref.load",
        "memref.dealloc",
    ]


RETURNS = """memref.global @g : ROW
func.func @f(%cache: ROW) -> (ROW, ROW, ROW, ROW, i1) {
  %new = memref.alloc() : ROW
  %g = memref.get_global @g : ROW
  %false = arith.constant false
  return %cache, %new, %new, %g, %false : ROW, ROW, ROW, ROW, i1
}"""


def test_by_convention_the_caller_owns_every_result():
    context = PassContext(parse_ir(RETURNS.replace("ROW", ROW)))
    CLONING(context)
    assert [cause.code for cause in context.copy_causes.values()] == [CopyCode.OWNERSHIP] * 3
    assert get_result_owners(RETURNS, CLONING) == [ResultOwner(True)] * 4 + [None]


def test_borrowed_results_are_not_cloned():
    assert "memref.copy" not in deallocate_text(RETURNS, BORROWING)
    assert get_result_owners(RETURNS, BORROWING) == [
        ResultOwner(False, arguments=(0,)),
        ResultOwner(True),
        ResultOwner(False, results=(1,)),
        ResultOwner(False, may_be_unowned=True),
        None,
    ]


def test_the_pipeline_option_allows_borrowed_results_only_in_private_functions():
    step = "buffer-deallocation-pipeline private-function-dynamic-ownership"
    assert deallocate_text(RETURNS, step).count("memref.copy") == 3
    assert "memref.copy" not in deallocate_text(RETURNS.replace("func @f", "func private @f"), step)


RECURSIVE = """func.func @main() {
  %a = memref.alloc() : ROW
  %n = arith.constant 3 : index
  %r = call @f(%a, %n) : (ROW, index) -> ROW
  memref.copy %r, %a : ROW to ROW
  return
}
func.func @f(%a: ROW, %n: index) -> ROW {
  %one = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %one : index
  %r = scf.if %done -> ROW {
    %new = memref.alloc() : ROW
    scf.yield BASE : ROW
  } else {
    %m = arith.subi %n, %one : index
    %inner = func.call @f(%a, %m) : (ROW, index) -> ROW
    scf.yield %inner : ROW
  }
  return %r : ROW
}"""


@pytest.mark.parametrize(
    ("base", "owner"), [("%a", ResultOwner(False, (0,))), ("%new", ResultOwner(True))]
)
def test_recursion_needs_no_clone(base, owner):
    text = RECURSIVE.replace("BASE", base)
    result = deallocate_text(text, BORROWING)
    assert get_result_owners(text, BORROWING) == [owner]
    assert result.count("memref.copy") == 1
    assert execute(result)[0].leaks == []


@pytest.mark.parametrize(
    ("type", "view", "expected"),
    [
        (
            "memref<2x2xf32, strided<[4, 1], offset: 5>>",
            "subview %a[1, 1] [2, 2] [1, 1]",
            [5, 6, 9, 10],
        ),
        (
            "memref<?x2xf32, strided<[?, 2], offset: ?>>",
            "subview %a[%n, 0] [%n, 2] [%one, 2]",
            [8, 10, 12, 14],
        ),
        (
            "memref<2x2xf32, strided<[-4, -1], offset: 15>>",
            "subview %a[3, 3] [2, 2] [-1, -1]",
            [15, 14, 11, 10],
        ),
        (
            "memref<?x2xf32, strided<[?, -2], offset: ?>>",
            "subview %a[%n, 3] [%n, 2] [%one, -2]",
            [11, 9, 15, 13],
        ),
        ("memref<*xf32>", "cast %a", list(range(16))),
    ],
)
def test_a_clone_can_have_any_strided_or_unranked_type(type, view, expected):
    table = [[4.0 * row + column for column in range(4)] for row in range(4)]
    result = deallocate_text(f"""func.func private @f(%v: {type}) -> {type} {{
      %true = arith.constant true
      %r = scf.if %true -> {type} {{ scf.yield %v : {type} }} else {{
        %other = func.call @f(%v) : ({type}) -> {type}
        scf.yield %other : {type}
      }}
      return %r : {type}
    }}
    func.func @main() -> {type} {{
      %n = arith.constant 2 : index
      %one = arith.constant 1 : index
      %a = memref.get_global @g : memref<4x4xf32>
      %v = memref.{view} : memref<4x4xf32> to {type}
      %r = call @f(%v) : ({type}) -> {type}
      return %r : {type}
    }}
    memref.global @g : memref<4x4xf32> = dense<{table}>
    """)
    run, _ = execute(result)
    assert run.results[0].data.ravel().tolist() == expected
    assert run.peak_bytes > 0
    assert run.leaks == []


@pytest.mark.parametrize(
    "use",
    [
        "memref.store %a, %box[] : memref<ROW>",
        "call @keep(%a, %box) : (ROW, memref<ROW>) -> ()",
        "memref.dealloc %a : ROW",
    ],
)
def test_an_escaping_or_freed_buffer_gets_no_additional_free(use):
    text = f"""func.func private @keep(%a: ROW, %box: memref<ROW>) {{
      memref.store %a, %box[] : memref<ROW>
      return
    }}
    func.func @f(%box: memref<ROW>) {{
      %a = memref.alloc() : ROW
      {use}
      return
    }}"""
    assert deallocate_text(text).count("memref.dealloc") == text.count("memref.dealloc")


def test_a_tensor_keeps_its_buffer_alive():
    result = deallocate_text("""func.func @f() {
      %a = memref.alloc() : ROW
      %t = bufferization.to_tensor %a : ROW to tensor<4xf32>
      %u = "my.op"(%t) : (tensor<4xf32>) -> tensor<4xf32>
      "my.use"(%u) : (tensor<4xf32>) -> ()
      return
    }""")
    assert get_op_names(result)[-3:] == ["my.use", "memref.dealloc", "func.return"]


NEW_ROW = "%{0} = memref.alloc() : ROW\n linalg.fill ins(%x : f32) outs(%{0} : ROW)\n"


@pytest.mark.parametrize(
    ("body", "is_copied"),
    [
        (NEW_ROW.format("r"), False),
        (
            f"""%r = scf.if %true -> ROW {{ {NEW_ROW.format("a")} scf.yield %a : ROW }}
            else {{ {NEW_ROW.format("b")} scf.yield %b : ROW }}""",
            False,
        ),
        (NEW_ROW.format("a") + NEW_ROW.format("b") + "%r = arith.select %true, %a, %b : ROW", True),
        (
            f"""{NEW_ROW.format("a")} %r = affine.for %i = 0 to 3 iter_args(%p = %a) -> ROW {{
              {NEW_ROW.format("b")} affine.yield %b : ROW }}""",
            True,
        ),
    ],
    ids=["allocation", "branch", "select", "loop"],
)
def test_a_returned_tensor_leaks_no_other_buffer(body, is_copied):
    result = deallocate_text(f"""func.func @main() -> tensor<4xf32> {{
      %x = arith.constant 1.0 : f32
      %true = arith.constant true
      {body}
      %t = bufferization.to_tensor %r : ROW to tensor<4xf32>
      return %t : tensor<4xf32>
    }}""")
    assert not execute(result)[0].leaks
    assert ("alloc_tensor" in result) == is_copied


@pytest.mark.parametrize("returned", ["%t", "%view"])
def test_a_buffer_is_freed_after_a_call_whose_tensor_result_is_returned(returned):
    result = deallocate_text(f"""
    func.func private @select(%m: ROW, %t: tensor<4xf32>) -> tensor<4xf32> {{
      %view = bufferization.to_tensor %m : ROW to tensor<4xf32>
      return {returned} : tensor<4xf32>
    }}
    func.func @main(%t: tensor<4xf32>, %x: f32) -> tensor<4xf32> {{
      {NEW_ROW.format("a")}
      %r = func.call @select(%a, %t) : (ROW, tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }}""")
    assert get_op_names(result)[-3:] == ["func.call", "memref.dealloc", "func.return"]
    assert ("alloc_tensor" in result) == (returned == "%view")


def test_a_second_run_accepts_an_init_that_only_the_first_iteration_frees():
    result = deallocate_text(f"""func.func @main(%t: tensor<4xf32>, %x: f32) -> f32 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {NEW_ROW.format("a")}
      %r = scf.for %i = %c0 to %c1 step %c1 iter_args(%p = %a) -> ROW {{
        %b = bufferization.to_buffer %t : tensor<4xf32> to ROW
        memref.copy %p, %b : ROW to ROW
        scf.yield %b : ROW
      }}
      %e = affine.load %r[0] : ROW
      return %e : f32
    }}""")
    assert deallocate_text(result).count("memref.dealloc") == 1


def test_an_unknown_branch_is_a_located_error():
    text = 'func.func @f() {\n"my.jump"()[^next] : () -> ()\n^next: return }'
    with pytest.raises(IRError, match="cannot follow") as error:
        deallocate_text(text)
    assert error.value.source_offset == text.index('"my.jump"')


ARENA = """func.func @f(%c: i1, %i: index) -> TYPE {
  %arena = memref.alloc() : memref<64xi8>
  %other = memref.alloc() : ROW
  %view = memref.view %arena[%i][] : memref<64xi8> to ROW
  %either = arith.select %c, %view, %other : ROW
  memref.copy %view, %other : ROW to ROW
  %r = scf.if %c -> ROW { scf.yield %either : ROW } else { scf.yield %other : ROW }
  %x = memref.load %r[%i] : ROW
  return RESULT : TYPE
}"""


def test_an_arena_is_freed_in_the_block_of_its_allocation():
    result = deallocate_text(ARENA.replace("TYPE", "f32").replace("RESULT", "%x"))
    body = parse_ir(result).module.body.last.body
    (free,) = [
        use.owner
        for use in body.ops[1].op_operands[0].value.uses
        if use.owner.name == "memref.dealloc"
    ]
    assert free in body.ops[get_op_names(result).index("memref.load") :]


def test_an_unranked_tensor_that_leaves_its_block_gets_a_copy():
    text = """func.func @f(%x: i32) -> tensor<*xi32> {
      %buffer = memref.alloc() : memref<2xi32>
      linalg.fill ins(%x : i32) outs(%buffer : memref<2xi32>)
      %any = memref.cast %buffer : memref<2xi32> to memref<*xi32>
      %t = bufferization.to_tensor %any : memref<*xi32> to tensor<*xi32>
      cf.br ^next(%t : tensor<*xi32>)
    ^next(%u: tensor<*xi32>):
      return %u : tensor<*xi32>
    }"""
    result = apply_passes(text, "buffer-deallocation-pipeline")
    assert result.index("alloc_tensor() copy") < result.index("memref.dealloc")


def test_an_update_of_a_tensor_that_leaves_its_block_gets_a_copy():
    text = """func.func @f(%x: i32, %i: index) -> tensor<2xi32> {
      %r = scf.execute_region -> tensor<2xi32> {
        %buffer = memref.alloc() : memref<2xi32>
        %t = bufferization.to_tensor %buffer : memref<2xi32> to tensor<2xi32>
        %new = tensor.insert %x into %t[%i] : tensor<2xi32>
        scf.yield %new : tensor<2xi32>
      }
      return %r : tensor<2xi32>
    }"""
    result = apply_passes(text, "buffer-deallocation-pipeline")
    assert result.index("alloc_tensor() copy") < result.index("memref.dealloc")


def test_a_tensor_result_does_not_alias_a_buffer_that_the_callee_only_borrows():
    text = """func.func private @g(%t: tensor<2xi32>, %m: memref<2xi32>) -> tensor<2xi32> {
      return %t : tensor<2xi32>
    }
    func.func @f(%t: tensor<2xi32>) -> tensor<2xi32> {
      %r = scf.execute_region -> tensor<2xi32> {
        %m = memref.alloc() : memref<2xi32>
        %same = func.call @g(%t, %m) : (tensor<2xi32>, memref<2xi32>) -> tensor<2xi32>
        scf.yield %same : tensor<2xi32>
      }
      return %r : tensor<2xi32>
    }"""
    result = apply_passes(text, "buffer-deallocation-pipeline")
    assert result.index("call @g") < result.index("memref.dealloc") < result.index("scf.yield")
