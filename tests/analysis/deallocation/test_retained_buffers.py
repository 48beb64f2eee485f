"""A buffer stays allocated while an unknown op, a handle or an address may refer to it."""

import pytest
from generators.focused.buffer_programs import apply_passes
from helpers.retention import (
    ALLOC,
    FREE,
    START,
    WAIT,
    assert_freed_after,
    assert_rejected_at,
    create_loop,
    create_module,
    deallocate,
)

from ir.core.diagnostics import IRError

ADDRESS = "%p = memref.extract_aligned_pointer_as_index %a : !b -> index\n"
SECOND_BUFFER = "%other = memref.alloc() : !b\ncall @print(%other) : (!b) -> ()\n"
DECLARATIONS = {"ops": {"my.start": {"operands": [{"name": "buffer"}]}}}
OPTIONS = [{}, {"optimize": True}, {"arena": True}, {"use_alloca": True}]
HANDLE_TYPES = ["!my.handle", "!llvm.ptr", "i64", "i32", "index"]


@pytest.mark.parametrize("type", [*HANDLE_TYPES, "i1", "f32"])
def test_a_result_of_an_unknown_op_keeps_the_buffer_live(type):
    body = f'%h = "my.start"(%a) : (!b) -> {type}\n"my.wait"(%h) : ({type}) -> ()'
    assert_freed_after(deallocate(create_module(ALLOC + body)), "my.wait")


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("type", HANDLE_TYPES)
@pytest.mark.parametrize("start", ['"my.start"(%a)', "call @start(%a)", "call @wrapper(%a)"])
def test_no_option_reuses_the_memory_behind_a_handle(start, type, options):
    functions = f"""func.func private @start(!b) -> {type}
    func.func private @wait({type})
    func.func private @wrapper(%a: !b) -> {type} {{
      %h = call @start(%a) : (!b) -> {type}
      return %h : {type}
    }}"""
    body = f"{ALLOC}%h = {start} : (!b) -> {type}\n{SECOND_BUFFER}call @wait(%h) : ({type}) -> ()\n"
    if "wrapper" in start and type.startswith("!"):
        assert_rejected_at(create_module(body, functions), "return %h", "may hold the address")
        body += FREE
    else:
        functions = functions if "wrapper" in start else functions.rpartition("func.func")[0]
    result = deallocate(create_module(body, functions), **options).partition("@f(")[2]
    assert result.count("memref.view") <= 1
    assert result.count("memref.alloc") == 2
    if not options.get("use_alloca"):
        assert "memref.dealloc" in result.partition("@wait")[2]


HANDLE = "%h = func.call @start(%a) : (!b) -> index\n"
INDIRECT_HANDLES = {
    "stored": f"""{ALLOC}{HANDLE}affine.store %h, %out[0] : memref<2xindex>
        %used = affine.load %out[0] : memref<2xindex>""",
    "stored-for-callee": f"""{ALLOC}{HANDLE}affine.store %h, %out[0] : memref<2xindex>
        %used = call @load(%out) : (memref<2xindex>) -> index""",
    "yielded-buffer": f"""%b = scf.execute_region -> !b {{\n{ALLOC}scf.yield %a : !b\n}}
        %used = call @start(%b) : (!b) -> index""",
    "yielded-pair": f"""%b, %used = scf.if %c -> (!b, index) {{
        {ALLOC}{HANDLE}scf.yield %a, %h : !b, index
        }} else {{\n{ALLOC}scf.yield %a, %n : !b, index\n}}""",
    "loop-result": f"""%init = memref.alloc() : !b
        %b, %used = affine.for %i = 0 to %n iter_args(%old = %init, %g = %n) -> (!b, index) {{
        {ALLOC}{HANDLE}affine.yield %a, %h : !b, index\n}}""",
    "block-argument": f"""cf.br ^first\n^first:\n{ALLOC}{HANDLE}cf.br ^second(%a, %h : !b, index)
        ^second(%b: !b, %used: index):""",
    "returned-pair": "%b, %used = call @create() : () -> (!b, index)",
}


@pytest.mark.parametrize("options", [{}, {"arena": True}, {"use_alloca": True}], ids=str)
@pytest.mark.parametrize("name", INDIRECT_HANDLES)
def test_a_handle_keeps_its_buffer_live_through_memory_and_control_flow(name, options):
    functions = f"""func.func private @start(!b) -> index
    func.func private @wait(index)
    func.func private @load(memref<2xindex>) -> index
    func.func private @create() -> (!b, index) {{\n{ALLOC}{HANDLE}return %a, %h : !b, index\n}}"""
    body = INDIRECT_HANDLES[name] + "\ncall @wait(%used) : (index) -> ()"
    result = deallocate(create_module(body, functions), **options).partition("@f(")[2]
    assert "memref.dealloc" in result.partition("@wait")[2]


@pytest.mark.parametrize(
    ("body", "access"),
    [
        (ALLOC + START + WAIT, "my.wait"),
        (ALLOC + create_loop(START) + create_loop(WAIT), "my.wait"),
        (ALLOC + f"scf.if %c {{\n{START}}}\n" + SECOND_BUFFER, "@print"),
        (f"scf.if %c {{\n{ALLOC}{START}{WAIT}}}\n", "my.wait"),
        (ALLOC + START + "cf.br ^next\n^next:\n" + WAIT, "my.wait"),
        (ALLOC + ADDRESS + '"my.start"(%p) : (index) -> ()\n' + WAIT, "my.wait"),
        (ALLOC + "%v = memref.cast %a : !b to memref<?xf32>\nmy.start %v\n" + WAIT, "my.wait"),
        (ALLOC + "my.spawn {\nfunc.call @print(%a) : (!b) -> ()\nmy.end\n}\n" + WAIT, "my.wait"),
        (ALLOC + START + FREE + WAIT, "my.wait"),
    ],
)
def test_a_retained_buffer_is_freed_after_the_last_op_with_unknown_effects(body, access):
    result = deallocate(create_module(body))
    assert_freed_after(result, access)
    assert deallocate(result) == result


@pytest.mark.parametrize(
    ("functions", "body"),
    [
        (f"(%a: !b) {{\n{START}return\n}}", ALLOC + "call @g(%a) : (!b) -> ()\n"),
        (f"() -> !b {{\n{ALLOC}{START}return %a : !b\n}}", "%a = call @g() : () -> !b\n"),
    ],
    ids=["argument", "result"],
)
def test_a_buffer_that_a_callee_retains_stays_live_in_the_caller(functions, body):
    result = deallocate(create_module(body + WAIT, "func.func private @g" + functions))
    assert result.count("memref.dealloc") == 1
    assert result.index("memref.dealloc") > result.index("my.wait")


UNBOUNDED = {
    "loop": ("", create_loop("BODY")),
    "branch": ("", f"scf.if %c {{\nBODY}}\n{WAIT}"),
    "block": ("", f"cf.br ^first\n^first:\nBODYcf.br ^second\n^second:\n{WAIT}"),
    "callee": ("func.func private @g() {\nBODYreturn\n}", "call @g() : () -> ()\n" + WAIT),
    "entry-point": (f"func.func @g() {{\n{WAIT}return\n}}", "BODY"),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_a_buffer_that_may_be_accessed_after_its_block_needs_a_remedy(name):
    functions, body = UNBOUNDED[name]
    template = create_module(body, functions)
    text = template.replace("BODY", ALLOC + START)
    assert_rejected_at(text, '"my.start"', "may retain a heap buffer.*declare the unknown op")
    assert_freed_after(deallocate(text, DECLARATIONS), "my.start")
    freed = template.replace("BODY", ALLOC + START + WAIT.replace("wait", "sync") + FREE)
    assert_freed_after(deallocate(freed), "my.sync")
    manual = text.replace("alloc()", "alloc() {bufferization.manual_deallocation}")
    assert "memref.dealloc" not in deallocate(manual)


def test_the_program_must_free_a_retained_buffer_on_every_path():
    text = create_module(create_loop(ALLOC + START + f"scf.if %c {{\n{FREE}}}\n"))
    with pytest.raises(IRError, match="unknown op may retain, and that may not be freed"):
        deallocate(text)


def test_the_free_of_a_retained_call_result_stays_where_it_is():
    functions = f"func.func private @g() -> !b {{\n{ALLOC}return %a : !b\n}}"
    body = create_loop("%a = func.call @g() : () -> !b\n" + START + WAIT + FREE)
    result = deallocate(create_module(body, functions))
    assert result.count("memref.dealloc") == 1
    assert result.index("memref.dealloc") > result.index("my.wait")


@pytest.mark.parametrize(
    ("body", "models"),
    [
        (START, DECLARATIONS),
        ("%x = arith.constant 0.0 : f32\ngpu.memset %a, %x : !b, f32\n", None),
        (
            "%k = call @count(%a) : (!b) -> index\nmemref.store %k, %out[%n] : memref<2xindex>\n",
            None,
        ),
    ],
    ids=["declared", "upstream", "external"],
)
def test_an_op_that_retains_nothing_does_not_extend_the_lifetime(body, models):
    text = create_module(ALLOC + body + WAIT, "func.func private @count(!b) -> index")
    result = deallocate(text, models)
    assert result.index("memref.dealloc") < result.index("my.wait")


@pytest.mark.parametrize("aliases", [[], [{"result": "handle"}]])
def test_a_declaration_says_whether_a_returned_result_is_a_handle(aliases):
    body = ALLOC + '%h = "my.start"(%a) : (!b) -> !my.handle\nreturn %h : !my.handle'
    text = create_module(body, results="!my.handle")
    assert_rejected_at(text, "return", "may hold the address.*declare the unknown op")
    operands = [{"name": "buffer", "aliases": aliases}]
    models = {"ops": {"my.start": {"operands": operands, "results": [{"name": "handle"}]}}}
    if aliases:
        with pytest.raises(IRError, match="may hold the address"):
            deallocate(text, models)
    else:
        assert_freed_after(deallocate(text, models), "my.start")


def test_the_handle_of_a_tensor_keeps_its_buffer_live_or_gets_a_copy():
    body = """%t = tensor.splat %n : tensor<4xindex>
    %h = "my.export"(%t) : (tensor<4xindex>) -> !my.handle\n"""
    result = deallocate(create_module(body + '"my.wait"(%h) : (!my.handle) -> ()'))
    assert_freed_after(result, "my.wait")
    result = deallocate(create_module(body + "return %h : !my.handle", results="!my.handle"))
    assert "alloc_tensor() copy" in result
    assert_freed_after(result, "alloc_tensor")


ZERO = "%zero = arith.constant 0 : index\n%one = arith.constant 1 : index\n"
STORE = "memref.store %p, %out[%zero] : memref<2xindex>\n"


@pytest.mark.parametrize(
    ("body", "results"),
    [
        ("return %p : index", "index"),
        ("%i = arith.index_cast %p : index to i64\nreturn %i : i64", "i64"),
        (STORE, ""),
        (STORE + "memref.store %n, %out[%one] : memref<2xindex>", ""),
    ],
)
def test_an_address_that_leaves_the_module_transfers_the_buffer(body, results):
    text = create_module(ZERO + ALLOC + ADDRESS + body, results=results)
    assert "memref.dealloc" not in deallocate(text)


@pytest.mark.parametrize(
    ("body", "results", "op"),
    [
        ("%r = arith.remui %p, %n : index\nreturn %r : index", "index", "return"),
        ("%r = arith.select %c, %p, %n : index\nreturn %r : index", "index", "return"),
        ("%i = arith.index_cast %p : index to i32\nreturn %i : i32", "i32", "return"),
        (f"scf.if %c {{\n{STORE}}}", "", "memref.store"),
        (STORE + "memref.store %n, %out[%n] : memref<2xindex>", "", "memref.store"),
        (
            "%i = arith.index_cast %p : index to i64\n%slot = llvm.alloca %i x i64 : (i64) -> "
            "!llvm.ptr\nllvm.store %i, %slot : i64, !llvm.ptr",
            "",
            "llvm.store",
        ),
    ],
)
def test_any_other_escaping_address_needs_a_free_on_every_path(body, results, op):
    prefix = ZERO + ALLOC + ADDRESS
    assert_rejected_at(create_module(prefix + body, results=results), op, "may hold the address")
    assert "dealloc" in deallocate(create_module(prefix + FREE + body, results=results))
    with pytest.raises(IRError, match="may not be freed on every path"):
        deallocate(create_module(f"{prefix}scf.if %c {{\n{FREE}}}\n{body}", results=results))


def test_an_address_that_a_loop_overwrites_is_an_error():
    text = create_module(ZERO + create_loop(ALLOC + ADDRESS + STORE))
    assert_rejected_at(text, "memref.store", "may hold the address")


@pytest.mark.parametrize(
    ("frees", "is_accepted"),
    [
        ("memref.dealloc %r#0 : !b\nmemref.dealloc %r#1 : !b", True),
        ("memref.dealloc %r#0 : !b", False),
        ("memref.dealloc %r#0 : !b\nscf.if %c { memref.dealloc %r#1 : !b }", False),
    ],
)
def test_each_buffer_that_an_unknown_op_yields_must_be_freed(frees, is_accepted):
    text = create_module(f"""%r:2 = "my.region"() ({{
      {ALLOC}%b = memref.alloc() : !b
      "my.yield"(%a, %b) : (!b, !b) -> ()
    }}) : () -> (!b, !b)
    {frees}""")
    if is_accepted:
        assert deallocate(text).count("memref.dealloc") == 2
    else:
        with pytest.raises(IRError, match="may not be freed on every path"):
            deallocate(text)


@pytest.mark.parametrize("name", ["my.free", "my.mem.Release", "rt.buffer_dealloc", "gpu.dealloc"])
def test_an_unknown_op_that_is_named_like_a_free_gets_no_second_free(name):
    functions = f'func.func private @g(%a: !b) {{\n"{name}"(%a) : (!b) -> ()\nreturn\n}}'
    text = create_module(ALLOC + "call @g(%a) : (!b) -> ()", functions)
    assert_rejected_at(text, f'"{name}"', "may free the heap buffer of operand 0")
    manual = text.replace("alloc()", "alloc() {bufferization.manual_deallocation}")
    assert "memref.dealloc" not in deallocate(manual)
    freed = create_module(f'{ALLOC}"{name}"(%a) : (!b) -> ()\n{FREE}')
    assert deallocate(freed).count("memref.dealloc") == 1
    assert "alloca" not in apply_passes(text, "promote-buffers-to-stack")


@pytest.mark.parametrize("name", ["my.freeze", "free.print", "my.released_count"])
def test_only_a_whole_word_of_the_mnemonic_suggests_a_free(name):
    assert_freed_after(deallocate(create_module(f'{ALLOC}"{name}"(%a) : (!b) -> ()')), name)


def test_loop_hoisting_leaves_a_retained_buffer_in_its_iteration():
    for use, is_hoisted in [(START, False), ("func.call @print(%a) : (!b) -> ()\n", True)]:
        result = apply_passes(create_module(create_loop(ALLOC + use)), "buffer-loop-hoisting")
        assert (result.index("memref.alloc") < result.index("affine.for")) == is_hoisted


@pytest.mark.parametrize(
    ("functions", "body"),
    [
        (f"func.func private @g() {{\n{ALLOC}{START}return\n}}", "call @g() : () -> ()\n"),
        ("", f"memref.alloca_scope {{\n{ALLOC}{START}}}\n"),
    ],
    ids=["function", "scope"],
)
def test_a_retained_buffer_moves_to_the_stack_only_if_nothing_follows_its_scope(functions, body):
    for suffix, is_promoted in [("", True), (WAIT, False)]:
        result = apply_passes(create_module(body + suffix, functions), "promote-buffers-to-stack")
        assert ("memref.alloca()" in result) == is_promoted


def test_a_guarded_free_does_not_let_the_plan_free_a_retained_buffer():
    body = f"""%init = memref.alloc() : !b
    %r = affine.for %i = 0 to %n iter_args(%old = %init) -> !b {{
      {ALLOC}{START}affine.yield %a : !b
    }}\n{WAIT}memref.dealloc %r : !b"""
    with pytest.raises(IRError, match="may not be freed on every path"):
        deallocate(create_module(body))


def create_indirect_call(type, arguments, result=""):
    return f"%g = func.constant @g : {type}\n{result}call_indirect %g({arguments}) : {type}\n"


@pytest.mark.parametrize(
    ("function", "body"),
    [
        (f"(%a: !b) {{\n{START}return\n}}", ALLOC + create_indirect_call("(!b) -> ()", "%a")),
        (
            f"() -> !b {{\n{ALLOC}{START}return %a : !b\n}}",
            create_indirect_call("() -> !b", "", "%a = "),
        ),
    ],
    ids=["argument", "result"],
)
def test_a_buffer_that_the_target_of_an_indirect_call_retains_stays_live(function, body):
    text = create_module(body + "call @flush() : () -> ()", "func.func private @flush()")
    result = deallocate(text + "\nfunc.func private @g" + function)
    assert result.count("memref.dealloc") == 1
    assert result.index("memref.dealloc") > result.index("call @flush")


def test_the_free_of_a_buffer_that_an_indirect_call_stores_stays_where_it_is():
    function = """func.func private @g(%table: memref<!b>, %a: !b) {
      memref.store %a, %table[] : memref<!b>
      return
    }"""
    body = f"""{ALLOC}%table = memref.alloca() : memref<!b>
    {create_indirect_call("(memref<!b>, !b) -> ()", "%table, %a")}
    %loaded = memref.load %table[] : memref<!b>
    call @print(%loaded) : (!b) -> ()\n{FREE}"""
    assert_freed_after(deallocate(create_module(body) + function), "call @print")


def test_a_buffer_that_an_indirect_call_may_free_is_not_freed_again():
    function = f"\nfunc.func private @g(%a: !b) {{\n{FREE}return\n}}"
    text = create_module(ALLOC + create_indirect_call("(!b) -> ()", "%a")) + function
    assert_rejected_at(text, "memref.alloc", "may not be freed on every path")
    assert "alloca" not in apply_passes(text, "promote-buffers-to-stack")


@pytest.mark.parametrize(
    "body",
    [
        "%t = async.execute {\nfunc.call @print(%a) : (!b) -> ()\nasync.yield\n}\nasync.await %t",
        "%t = gpu.wait async\n%u = gpu.memset async [%t] %a, %n : !b, index\ngpu.wait [%u]",
    ],
    ids=["async", "gpu"],
)
def test_a_token_whose_type_the_custom_syntax_omits_makes_an_op_asynchronous(body):
    result = deallocate(create_module(f"{ALLOC}{body}\n{FREE}"))
    assert result.index("memref.dealloc") > result.rindex("wait")
    with pytest.raises(IRError, match="cannot find its last use"):
        deallocate(create_module(ALLOC + body))
