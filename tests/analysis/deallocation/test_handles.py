"""An integer handle keeps its buffer live, or gets a located error where that is impossible."""

import pytest
from helpers.retention import (
    ALLOC,
    FREE,
    assert_freed_after,
    assert_rejected_at,
    create_loop,
    create_module,
    deallocate,
)

FUNCTIONS = """func.func private @start(!b) -> index
func.func private @wait(index)
func.func private @wait_for_all(memref<2xindex>)
func.func private @printI64(i64)
"""
START = ALLOC + "%h = func.call @start(%a) : (!b) -> index\n"
WAIT = "func.call @wait(%used) : (index) -> ()\n"


def create_branch(body):
    return f"%used = scf.if %c -> index {{\n{body}}} else {{\nscf.yield %n : index\n}}\n"


def create_carrying_loop(body):
    return f"%r = affine.for %i = 0 to %n iter_args(%used = %n) -> index {{\n{body}}}\n"


# In each, `END` is the last point at which `%a` is in scope.
OUTLIVING = {
    "branch": ("", create_branch(START + "END scf.yield %h : index\n") + WAIT),
    "offset": (
        "",
        create_branch(START + "%p = arith.addi %h, %n : index\nEND scf.yield %p : index\n") + WAIT,
    ),
    "next-iteration": ("", create_carrying_loop(WAIT + START + "END affine.yield %h : index\n")),
    "block-argument": (
        "",
        f"cf.cond_br %c, ^a, ^b(%n : index)\n^a:\n{START}END cf.br ^b(%h : index)\n"
        f"^b(%used: index):\n{WAIT}",
    ),
    "stored": (
        "",
        create_loop(START + "memref.store %h, %out[%i] : memref<2xindex>\nEND")
        + "call @wait_for_all(%out) : (memref<2xindex>) -> ()\n",
    ),
    "stored-by-callee": (
        """func.func private @put(%h: index, %out: memref<2xindex>) {
          affine.store %h, %out[0] : memref<2xindex>
          return
        }""",
        f"scf.if %c {{\n{START}func.call @put(%h, %out) : (index, memref<2xindex>) -> ()\nEND}}\n"
        f"%used = affine.load %out[0] : memref<2xindex>\n{WAIT}",
    ),
    "returned": (
        f"func.func private @g() -> index {{\n{START}END return %h : index\n}}",
        "%used = call @g() : () -> index\n" + WAIT,
    ),
    "used-by-callee": (
        f"func.func private @g(%used: index) {{\n{WAIT}return\n}}",
        create_branch(START + "END scf.yield %h : index\n") + "call @g(%used) : (index) -> ()\n",
    ),
    "other-entry-point": (
        f"""memref.global "private" @slot : memref<index>
        func.func @g() {{
          %slot = memref.get_global @slot : memref<index>
          %used = memref.load %slot[] : memref<index>\n{WAIT}return
        }}""",
        f"""{START}%slot = memref.get_global @slot : memref<index>
        memref.store %h, %slot[] : memref<index>\nEND""",
    ),
    "with-another-buffer": (
        "",
        f"""%other = memref.alloc() : !b
        %b, %used = scf.if %c -> (!b, index) {{\n{START}END scf.yield %other, %h : !b, index
        }} else {{\nscf.yield %other, %n : !b, index\n}}\n{WAIT}""",
    ),
}


@pytest.mark.parametrize("name", OUTLIVING)
def test_a_handle_that_outlives_its_buffer_needs_a_remedy(name):
    functions, body = OUTLIVING[name]
    template = create_module(body, FUNCTIONS + functions)
    text = template.replace("END", "")
    assert_rejected_at(text, "func.call @start", "may return a handle.*llvm.nocapture")
    for remedy in (
        template.replace("END", FREE),
        text.replace("@start(!b)", "@start(!b {llvm.nocapture})"),
    ):
        result = deallocate(remedy)
        assert result.count("memref.dealloc") == result.count("memref.alloc(")


def test_a_handle_of_a_result_needs_a_remedy_too():
    functions = FUNCTIONS + "func.func private @create() -> (!b, index)"
    create = "%a, %h = func.call @create() : () -> (!b, index)\nscf.yield %h : index\n"
    text = create_module(create_branch(create) + WAIT, functions)
    assert_rejected_at(text, "func.call @create", "may return a handle")
    marked = text.replace("@create() -> (!b,", "@create() -> (!b {llvm.nocapture},")
    assert "memref.dealloc" in deallocate(marked)


def test_a_buffer_stays_live_until_a_block_that_it_dominates_uses_the_handle():
    body = f"cf.br ^a\n^a:\n{START}cf.br ^b(%h : index)\n^b(%used: index):\n{WAIT}"
    assert_freed_after(deallocate(create_module(body, FUNCTIONS)), "call @wait")


def test_each_of_many_buffers_behind_one_handle_stays_live():
    body = "%s0 = arith.constant 0 : index\n" + "".join(
        START.replace("%a", f"%a{n}").replace("%h", f"%h{n}")
        + f"%s{n + 1} = arith.select %c, %s{n}, %h{n} : index\n"
        for n in range(40)
    )
    result = deallocate(create_module(body + WAIT.replace("%used", "%s40"), FUNCTIONS))
    assert result.partition("call @wait")[2].count("memref.dealloc") == 40


HARMLESS = {
    "unused": create_branch(START + "scf.yield %h : index\n"),
    "printed": create_branch(START + "scf.yield %h : index\n")
    + "%i = arith.index_cast %used : index to i64\ncall @printI64(%i) : (i64) -> ()",
    "sum": create_carrying_loop(
        START + "%sum = arith.addi %used, %h : index\naffine.yield %sum : index\n"
    )
    + WAIT.replace("%used", "%r"),
    "index": create_branch(START + "scf.yield %h : index\n")
    + "%x = memref.load %out[%used] : memref<2xindex>\n"
    + WAIT.replace("%used", "%x"),
    "same-iteration": create_loop(START + WAIT.replace("%used", "%h")),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_result_that_cannot_be_used_as_a_handle_later_is_accepted(name):
    assert deallocate(create_module(HARMLESS[name], FUNCTIONS)).count("memref.dealloc") == 1


def test_an_external_function_on_tensors_returns_no_handle():
    functions = "func.func private @sample(tensor<4xindex>) -> index"
    body = create_carrying_loop("""%t = tensor.splat %used : tensor<4xindex>
        func.call @wait(%used) : (index) -> ()
        %h = func.call @sample(%t) : (tensor<4xindex>) -> index
        affine.yield %h : index""").replace("affine.yield", "scf.yield")
    body = body.replace("affine.for %i = 0 to %n", "scf.for %i = %n to %n step %n")
    result = deallocate(create_module(body, FUNCTIONS + functions))
    assert_freed_after(result, "call @sample")


LATE_USES = {
    "asynchronous": (
        "",
        f"{START}%t = async.execute {{\n{WAIT}async.yield\n}}\nasync.await %t : !async.token",
        "async.await",
    ),
    "address": (
        "func.func private @wrap(index) -> index",
        f"""{ALLOC}%p = memref.extract_aligned_pointer_as_index %a : !b -> index
        %h = call @wrap(%p) : (index) -> index\n{WAIT}""",
        "call @wait",
    ),
    "global": (
        "ml_program.global private mutable @slot(0 : index) : index",
        f"""{START}ml_program.global_store @slot = %h : index
        %loaded = ml_program.global_load @slot : index
        call @wait(%loaded) : (index) -> ()""",
        "call @wait",
    ),
    "kept-by-unknown-op": ("", f'{START}my.bind %h\n"my.run"() : () -> ()', "my.run"),
    "narrow": (
        "func.func private @open(!b) -> i32\nfunc.func private @close(memref<i32>)",
        f"""{ALLOC}%h = call @open(%a) : (!b) -> i32
        %slot = memref.alloca() : memref<i32>
        memref.store %h, %slot[] : memref<i32>
        call @close(%slot) : (memref<i32>) -> ()""",
        "call @close",
    ),
    "maybe-cloned-result": (
        """func.func private @g(%x: !b) -> (!b, index) {
          %same = scf.execute_region -> !b { scf.yield %x : !b }
          %h = func.call @start(%same) : (!b) -> index
          return %same, %h : !b, index
        }""",
        f"{ALLOC}%r, %h = call @g(%a) : (!b) -> (!b, index)\n{WAIT}",
        "call @wait",
    ),
}


@pytest.mark.parametrize("name", LATE_USES)
def test_a_buffer_is_freed_after_each_kind_of_use_of_its_handle(name):
    functions, body, access = LATE_USES[name]
    result = deallocate(create_module(body.replace("%used", "%h"), FUNCTIONS + functions))
    before, _, after = result.partition("@f(")[2].partition(access)
    assert "memref.dealloc %alloc " in after
    assert "memref.dealloc %alloc " not in before


def test_a_status_code_that_is_too_narrow_for_an_address_is_no_error():
    text = create_module(OUTLIVING["branch"][1].replace("END", ""), FUNCTIONS)
    assert deallocate(text.replace("index", "i32")).count("memref.dealloc") == 1
