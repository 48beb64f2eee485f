"""Costs are multiplied by trip counts and by calls, and include the stack."""

import random

import pytest
from helpers.report import bufferize_text, check_report

from analysis.report.text import render_totals

M = "memref<25xf32>"
COPY = f"memref.copy %a, %b : {M} to {M}"
ALLOCA = f"memref.alloca() : {M}"
TYPE = f"({M}, {M}, index, i1) -> ()"


def create_function(name, body, visibility="private"):
    return f"""\
func.func {visibility} @{name}(%a: {M}, %b: {M}, %n: index, %flag: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  {body}
  return
}}
"""


def create_main(body):
    return create_function("main", body, "")


def create_call(name, size="%n"):
    return f"func.call @{name}(%a, %b, {size}, %flag) : {TYPE}"


def create_loop(body, upper="%c10", lower="%c0", step="%c1", variable="%i"):
    return f"scf.for {variable} = {lower} to {upper} step {step} {{\n{body}\n}}"


def create_cycle(body):
    return f"cf.br ^loop\n^loop:\n{body}\ncf.cond_br %flag, ^loop, ^exit\n^exit:"


def get_functions(report):
    return {function["name"]: function for function in report["functions"]}


def get_report(text, **options):
    return bufferize_text(text, **options).report


def test_a_callee_counts_for_each_call_and_for_its_callers():
    text = (
        create_function("leaf", COPY)
        + create_function("middle", create_loop(create_call("leaf")) + "\n" + COPY)
        + create_main(create_loop(create_call("middle")) + "\n" + create_call("leaf"))
    )
    report = check_report(text)
    assert [(c["executions"], c["bytes"], c["bytes_per_call"]) for c in report["copies"]] == [
        (101, 10100, 100),
        (10, 1000, 100),
    ]
    assert [(f["callees"], f["copies"], f["bytes_copied"]) for f in report["functions"]] == [
        ([], 1, 100),
        (["leaf"], 2, 1100),
        (["middle", "leaf"], 2, 11100),
    ]
    assert report["findings"][0]["notes"][0].endswith("`@leaf`, which is called 101 times")


@pytest.mark.parametrize(
    ("visibility", "upper", "expected"),
    [("private", "%c10", 1000), ("", "%c10", 1000), ("private", "%c0", 0), ("", "%c0", 100)],
)
def test_a_public_function_runs_at_least_once(visibility, upper, expected):
    text = create_function("f", COPY, visibility) + create_main(
        create_loop(create_call("f"), upper)
    )
    report = get_report(text)
    assert report["summary"]["bytes_copied"] == expected
    assert get_functions(report)["main"]["bytes_copied"] == (0 if upper == "%c0" else 1000)


@pytest.mark.parametrize("seed", range(40))
def test_a_copy_counts_once_however_many_paths_reach_it(seed):
    rng, functions = random.Random(seed), []
    reachable, dynamic = [], []  # By function: the functions whose copy a call reaches.
    for index in range(10):
        statements = [COPY]
        reachable.append({index})
        dynamic.append(set())
        for callee in rng.choices(range(index), k=rng.choice([0, 1, 1, 2])) if index else []:
            is_dynamic = rng.random() < 0.3
            statements.append(create_loop(create_call(f"f{callee}"), "%n" if is_dynamic else "%c1"))
            reachable[index] |= reachable[callee]
            dynamic[index] |= reachable[callee] if is_dynamic else dynamic[callee]
        functions.append(create_function(f"f{index}", "\n".join(statements), ""))
    entries = get_report("".join(functions))["functions"]
    assert [entry["copies"] for entry in entries] == [len(copies) for copies in reachable]
    assert [entry["dynamic_copies"] for entry in entries] == [len(copies) for copies in dynamic]


def test_allocations_are_multiplied_by_calls():
    text = create_function("f", f"%m = memref.alloc() : {M}")
    summary = get_report(text + create_main(create_loop(create_call("f"))))["summary"]
    assert (summary["allocations"], summary["bytes_allocated"]) == (1, 1000)


ADDRESS = f"%f = func.constant @f : {TYPE}\n"
DYNAMIC_CALLERS = {
    "loop": create_loop(create_call("f"), "%n"),
    "while": f"scf.while : () -> () {{ {create_call('f')}\nscf.condition(%flag) }} "
    "do { scf.yield }",
    "cycle": create_cycle(create_call("f")),
    "recursion": create_call("f") + f"\nscf.if %flag {{ {create_call('main')} }}",
    "indirect": ADDRESS + f"func.call_indirect %f(%a, %b, %n, %flag) : {TYPE}",
    "callback": ADDRESS + f'"my.register"(%f) : ({TYPE}) -> ()',
    "symbol of an unknown op": '"my.launch"() {kernel = @f} : () -> ()',
    "region of an unknown op": f'"my.repeat"() ({{ {create_call("f")} }}) : () -> ()',
}


@pytest.mark.parametrize("name", DYNAMIC_CALLERS)
def test_an_unknown_number_of_calls_is_a_dynamic_factor(name):
    text = create_function("f", COPY) + create_main(DYNAMIC_CALLERS[name])
    report = get_report(text)
    [copy] = report["copies"]
    assert (copy["bytes"], copy["executions"], copy["bytes_by_degree"]) == (None, None, [0, 100])
    functions = get_functions(report)
    assert (functions["main"]["copies"], functions["main"]["dynamic_copies"]) == (1, 1)
    assert "f" in functions["main"]["callees"]
    assert (functions["f"]["bytes_copied"], functions["f"]["dynamic_copies"]) == (100, 0)
    assumed = get_report(text, assume_dim=7)
    assert assumed["summary"]["bytes_copied"] == 700
    assert get_functions(assumed)["main"]["bytes_copied"] == 700


def test_nested_cycles_are_two_factors():
    body = f"""cf.br ^outer
^outer:
  cf.br ^inner
^inner:
  {COPY}
  cf.cond_br %flag, ^inner, ^latch
^latch:
  {COPY}
  cf.cond_br %flag, ^outer, ^exit
^exit:
  {COPY}"""
    copies = get_report(create_main(body))["copies"]
    assert [copy["bytes_by_degree"] for copy in copies] == [[0, 0, 100], [0, 100], None]


@pytest.mark.parametrize(
    ("statements", "formula", "by_degree", "with_four"),
    [
        ("%u = arith.muli %n, %c10 : index", "1000 * %n", [0, 1000], 4000),
        ("%u = index.mul %n, %n", "100 * %n * %n", [0, 0, 100], 1600),
        ("%u = arith.shli %n, %c10 : index", "102400 * %n", [0, 102400], 409600),
        ("%u = arith.addi %n, %c10 : index", "100 * (%n + 10)", [1000, 100], 1400),
        ("%u = arith.subi %n, %c10 : index", "100 * (%n - 10)", [0, 100], 400),
        ("%u = arith.ceildivui %n, %c10 : index", "100 * ceildiv(%n, 10)", [0, 10], 100),
        ("%u = arith.maxsi %n, %c10 : index", "100 * max(%n, 10)", [1000, 100], 1000),
        ("%u = arith.minsi %n, %c10 : index", "100 * min(%n, 10)", [1000], 400),
        ("%u = arith.select %flag, %c1, %c10 : index", "100 * %u", [1000], 1000),
        ("%u = affine.apply affine_map<(d) -> (d * 3)>(%n)", "300 * %n", [0, 300], 1200),
        ("%u = arith.muli %c10, %c10 : index", None, None, 10000),
        (
            "%w = arith.index_cast %n : index to i32\n%k = arith.constant 5 : i32\n"
            "%p = arith.muli %w, %k : i32\n%u = arith.index_cast %p : i32 to index",
            "500 * %n",
            [0, 500],
            2000,
        ),
        (
            "%w = arith.constant 200 : i8\n%u = arith.index_castui %w : i8 to index",
            None,
            None,
            20000,
        ),
    ],
)
@pytest.mark.parametrize("kind", ["trip count", "size"])
def test_a_formula_keeps_its_scale(kind, statements, formula, by_degree, with_four):
    type = "memref<?x25xf32>"
    sized = f"%m = memref.alloc(%u) : {type}\n%r = bufferization.clone %m : {type} to {type}"
    text = create_main(statements + "\n" + (sized if kind == "size" else create_loop(COPY, "%u")))
    [copy] = check_report(text)["copies"]
    assert (copy["formula"], copy["bytes_by_degree"]) == (formula, by_degree)
    assert get_report(text, assume_dim=4)["summary"]["bytes_copied"] == with_four


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%u = arith.addi %n, %c10 : index\n" + create_loop(COPY, "%u", "%n"), 1000),
        (create_loop(COPY, "%n", step="%c10"), "100 * ceildiv(%n, 10)"),
        (create_loop(COPY, "%c10", "%n"), "100 * (10 - %n)"),
        (create_loop(COPY, step="%n"), "100 * ceildiv(10, %n)"),
        (
            "%l = arith.constant 0 : i8\n%u = arith.constant 200 : i8\n%s = arith.constant 1 : i8\n"
            f"scf.for unsigned %i = %l to %u step %s : i8 {{ {COPY} }}",
            20000,
        ),
        (
            f"affine.for %i = 0 to affine_map<()[s] -> (s * 8)>()[%n] step 2 {{ {COPY} }}",
            "400 * %n",
        ),
        (f"affine.parallel (%i, %j) = (0, 0) to (3, 5) {{ {COPY} }}", 1500),
        (f"scf.forall (%i, %j) in (3, %n) {{ {COPY} }}", "300 * %n"),
    ],
)
def test_trip_counts(body, expected):
    [copy] = get_report(create_main(body))["copies"]
    assert (copy["formula"] or copy["bytes"]) == expected


def test_a_bound_that_the_only_caller_passes_is_known():
    text = create_function("f", create_loop(COPY, "%n")) + create_main(create_call("f", "%c10"))
    assert get_report(text)["summary"]["bytes_copied"] == 1000


@pytest.mark.parametrize(
    ("visibility", "second", "expected"),
    [
        ("private", "%c10", (None, 2000)),
        ("private", "%c1", ([2000], 2000)),
        ("private", "%n", ([2000, 200], 2000)),
        ("", "%c10", ([2000, 200], 2000)),
    ],
)
def test_a_bound_keeps_the_scale_of_the_largest_operand(visibility, second, expected):
    text = create_function("f", create_loop(COPY, "%n"), visibility)
    text += create_main(create_call("f", "%c10") + "\n" + create_call("f", second))
    [copy] = get_report(text, assume_dim=2)["copies"]
    assert (copy["bytes_by_degree"], copy["bytes"]) == expected


def test_deep_call_chains_and_long_computations_stay_printable():
    text = create_function("f0", COPY + "\n%s = " + ALLOCA)
    for index in range(1, 300):
        call = create_call(f"f{index - 1}")
        loops = create_loop(call, "%n") + "\n" + create_loop(call, "%huge")
        text += create_function(f"f{index}", f"%huge = arith.constant {2**62} : index\n{loops}")
    squares = [f"%p{n + 1} = arith.muli %p{n}, %p{n} : index" for n in range(2000)]
    body = ["%p0 = arith.addi %n, %c1 : index", *squares, create_loop(COPY, "%p2000")]
    report = get_report(text + create_main("\n".join(body)), assume_dim=9)
    assert report["copies"][0]["formula"] == "100 * calls(@f0)"
    assert all(copy["bytes"] > 2**64 for copy in report["copies"])
    assert len(str(report["copies"])) < 5000


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", 0),
        (f"%s = {ALLOCA}\n%t = {ALLOCA}", 200),
        (create_loop(f"%s = {ALLOCA}"), 1000),
        (create_loop(f"%s = {ALLOCA}", "%n"), None),
        (create_loop(f"memref.alloca_scope {{ %s = {ALLOCA} }}", "%n"), 100),
        (f"scf.if %flag {{ %s = {ALLOCA} }} else {{ %s = {ALLOCA} }}\n%t = {ALLOCA}", 200),
        (f"cf.cond_br %flag, ^a, ^b\n^a:\n%s = {ALLOCA}\nreturn\n^b:\n%t = {ALLOCA}", 100),
        (create_cycle(f"%s = {ALLOCA}"), None),
        ("%s = memref.alloca(%n) : memref<?xf32>", None),
        (f"%s = {ALLOCA}\n" + create_loop(create_call("f"), "%n"), 140),
        (create_call("f") + f"\n%s = {ALLOCA}", 100),
        (f"%s = {ALLOCA}\n" + DYNAMIC_CALLERS["indirect"], 140),
        (DYNAMIC_CALLERS["recursion"], None),
    ],
)
def test_stack_bytes(body, expected):
    text = create_function("f", "%s = memref.alloca() : memref<10xf32>") + create_main(body)
    report = get_report(text)
    assert get_functions(report)["main"]["stack_bytes"] == expected
    assert report["summary"]["stack_bytes"] == (None if expected is None else max(expected, 40))


def test_use_alloca_moves_the_peak_to_the_stack():
    text = """func.func @f(%x: f32, %i: index) -> f32 {
  %t = tensor.splat %x : tensor<1000xf32>
  %e = tensor.extract %t[%i] : tensor<1000xf32>
  return %e : f32
}"""
    summaries = [get_report(text, use_alloca=flag)["summary"] for flag in (False, True)]
    assert [(each["peak_bytes"], each["stack_bytes"]) for each in summaries] == [
        (4000, 0),
        (0, 4000),
    ]


def test_each_function_has_a_unique_qualified_name():
    function = create_function("update", COPY)
    named = f"module @a {{ {function} module @b {{ {function} }} }}"
    report = check_report(f"module {{ {function} }}\n{named}\n{function}")
    expected = ["update#2", "a::update", "a::b::update", "update"]
    assert [each["name"] for each in report["functions"]] == expected
    assert [copy["function"] for copy in report["copies"]] == expected
    assert {each["symbol"] for each in report["functions"]} == {"update"}


def test_functions_are_listed_without_function_boundaries():
    text = create_function("f", COPY) + create_main(create_call("f"))
    report = check_report(text, bufferize_function_boundaries=False)
    assert [(f["name"], f["bytes_copied"]) for f in report["functions"]] == [
        ("f", 100),
        ("main", 100),
    ]


def test_a_function_that_a_pass_clones_is_listed():
    text = f"""memref.global "private" @g : {M}
func.func @get(%a: {M}) -> {M} {{
  %b = memref.get_global @g : {M}
  {COPY}
  return %b : {M}
}}
func.func @main(%a: {M}, %x: f32, %i: index) -> f32 {{
  %b = memref.get_global @g : {M}
  %alias = call @get(%a) : ({M}) -> {M}
  memref.store %x, %alias[%i] : {M}
  %y = memref.load %b[%i] : {M}
  return %y : f32
}}"""
    report = get_report(text, deallocate=True)
    functions = get_functions(report)
    assert functions["main"]["callees"] == ["get_local"]
    assert functions["main"]["bytes_copied"] == functions["get_local"]["bytes_copied"] == 100
    assert functions["get"]["bytes_copied"] == 200  # It also copies its result.
    assert sorted(copy["function"] for copy in report["copies"]) == ["get", "get", "get_local"]
    assert report["summary"]["bytes_copied"] == 300


def test_a_total_with_dynamic_sizes_is_a_lower_bound():
    dynamic = create_loop(f"{COPY}\n%m = memref.alloc() : {M}", "%n")
    both = get_report(create_main(f"{dynamic}\n{COPY}\n%k = memref.alloc() : {M}"))
    assert render_totals(both, False).startswith(
        "2 copies (at least 100 bytes), 2 allocations (at least 100 bytes)\n"
    )
    assert render_totals(get_report(create_main(dynamic)), False).startswith(
        "1 copy (dynamic size), 1 allocation (dynamic size)\n"
    )


@pytest.mark.parametrize(
    ("header", "suffix", "executions", "formula"),
    [
        ("tensor.generate", "tensor<6xf32>", 6, None),
        ("tensor.generate", "tensor<0xf32>", 0, None),
        ("tensor.generate %n", "tensor<?xf32>", None, "100 * %n"),
        ("tensor.pad %t low[1] high[2]", "tensor<4xf32> to tensor<7xf32>", 3, None),
    ],
)
def test_a_body_left_on_tensors_executes_once_per_element(header, suffix, executions, formula):
    body = f"""%x = arith.constant 0.0 : f32
      %t = tensor.splat %x : tensor<4xf32>
      %r = {header} {{
      ^bb0(%i: index):
        {COPY}
        tensor.yield %x : f32
      }} : {suffix}"""
    report = get_report(create_main(body), dialect_filter="func", allow_unknown_ops=True)
    [copy] = report["copies"]
    assert (copy["executions"], copy["formula"]) == (executions, formula)
