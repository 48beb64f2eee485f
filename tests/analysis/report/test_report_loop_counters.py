"""An `scf.while` or a cycle of blocks with a counter has a trip count."""

import itertools
import operator

import pytest
from helpers.report import bufferize_text

BUFFER = "memref<25xf32>"
COPY = f"memref.copy %a, %b : {BUFFER} to {BUFFER}"
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}

WHILE = """
scf.while (%i = %start) : (i8) -> i8 {
  BEFORE
  %continue = arith.cmpi PREDICATE, %i, %bound : i8
  scf.condition(%continue) %i : i8
} do {
^body(%j: i8):
  BODY
  %next = arith.addi %j, %step : i8
  scf.yield %next : i8
}"""
CYCLE = """
cf.br ^header(%start : i8)
^header(%i: i8):
  BEFORE
  %continue = arith.cmpi PREDICATE, %i, %bound : i8
  cf.cond_br %continue, ^body(%i : i8), ^exit
^body(%j: i8):
  BODY
  %next = arith.addi %step, %j : i8
  cf.br ^header(%next : i8)
^exit:"""
DO_WHILE = """
cf.br ^header(%start : i8)
^header(%i: i8):
  cf.cond_br %flag, ^body, ^latch
^body:
  BODY
  cf.br ^latch
^latch:
  %next = arith.addi %i, %step : i8
  %done = arith.cmpi sle, %bound, %next : i8
  cf.cond_br %done, ^exit, ^header(%next : i8)
^exit:"""
TENSOR_WHILE = """
#scalar = affine_map<() -> ()>
func.func @main(%a: memref<25xf32>, %b: memref<25xf32>) {
  %start = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %bound = arith.constant dense<BOUND> : tensor<i32>
  scf.while (%i = %start) : (tensor<i32>) -> tensor<i32> {
    %empty = tensor.empty() : tensor<i1>
    %less = linalg.generic {indexing_maps = [#scalar, #scalar, #scalar], iterator_types = []}
        ins(%i, %bound : tensor<i32>, tensor<i32>) outs(%empty : tensor<i1>) {
    ^payload(%x: i32, %y: i32, %out: i1):
      %result = arith.cmpi slt, %x, %y : i32
      linalg.yield %result : i1
    } -> tensor<i1>
    %continue = tensor.extract %less[] : tensor<i1>
    scf.condition(%continue) %i : tensor<i32>
  } do {
  ^body(%j: tensor<i32>):
    memref.copy %a, %b : memref<25xf32> to memref<25xf32>
    %next = linalg.map { arith.addi } ins(%j, %one : tensor<i32>, tensor<i32>)
        outs(%j : tensor<i32>)
    scf.yield %next : tensor<i32>
  }
  return
}"""


def create_program(loop, start=0, bound=10, step=1, predicate="slt"):
    loop = loop.replace("PREDICATE", predicate).replace("BEFORE", COPY).replace("BODY", COPY)
    return f"""func.func @main(%a: {BUFFER}, %b: {BUFFER}, %n: i8, %flag: i1) {{
  %start = arith.constant {start} : i8
  %bound = arith.constant {bound} : i8
  %step = arith.constant {step} : i8
  {loop}
  return
}}"""


def get_copied_bytes(text):
    copies = bufferize_text(text).report["copies"]
    return [copy["bytes"] for copy in sorted(copies, key=lambda copy: copy["line"])]


def simulate_loop(start, bound, step, predicate):
    """Return the iteration count, or None if the counter overflows before the loop ends."""
    values = range(256) if predicate[0] == "u" else range(-128, 128)
    if predicate[0] == "u":
        start, bound = start % 256, bound % 256
    for count in range(257):
        if start + count * step not in values:
            return None
        if not RELATIONS[predicate[-2:]](start + count * step, bound):
            return count
    return None


@pytest.mark.parametrize("loop", [WHILE, CYCLE], ids=["while", "cycle"])
@pytest.mark.parametrize("predicate", "eq ne slt sle sgt sge ult ule ugt uge".split())
def test_the_trip_count_equals_that_of_a_simulation(loop, predicate):
    for start, bound, step in itertools.product([0, 9, -3], [0, 9, 127, -3], [1, 4, -1]):
        count = simulate_loop(start, bound, step, predicate)
        expected = [None, None] if count is None else [100 * (count + 1), 100 * count]
        actual = get_copied_bytes(create_program(loop, start, bound, step, predicate))
        assert actual == expected, (start, bound, step)


def test_an_exit_test_in_the_latch_counts_the_first_iteration():
    assert get_copied_bytes(create_program(DO_WHILE)) == [1000]
    assert get_copied_bytes(create_program(DO_WHILE, bound=-5)) == [100]


@pytest.mark.parametrize("loop", [WHILE, CYCLE], ids=["while", "cycle"])
def test_a_dynamic_bound_keeps_its_scale(loop):
    scaled = "%scaled = arith.muli %n, %bound : i8" + loop.replace("%bound", "%scaled")
    copies = bufferize_text(create_program(scaled)).report["copies"]
    assert sorted(copy["bytes_by_degree"] for copy in copies) == [[0, 1000], [100, 1000]]


@pytest.mark.parametrize("loop", [WHILE, CYCLE], ids=["while", "cycle"])
@pytest.mark.parametrize("old, new", [("addi", "muli"), ("%step", "%n"), ("%bound", "%i")])
def test_a_loop_with_no_counter_is_dynamic(loop, old, new):
    assert get_copied_bytes(create_program(loop.replace(old, new))) == [None, None]


@pytest.mark.parametrize("loop", [WHILE, CYCLE], ids=["while", "cycle"])
@pytest.mark.parametrize(
    ("predicate", "distance", "step", "expected"),
    [
        ("slt", -5, 1, [100, 0]),
        ("sle", -5, 1, [100, 0]),
        ("ne", 6, 2, [400, 300]),
        ("ne", 5, 2, [None, None]),
        ("ne", -1, 1, [None, None]),
        ("ult", -1, 1, [None, None]),
    ],
)
def test_a_bound_may_be_an_offset_from_the_start(loop, predicate, distance, step, expected):
    loop = loop.replace("%start", "%n").replace("%bound", "%end")
    text = create_program("%end = arith.addi %n, %bound : i8" + loop, 0, distance, step, predicate)
    assert get_copied_bytes(text) == expected


@pytest.mark.parametrize(
    ("inner", "iteration_count"),
    [
        ("scf.for %j = %i to %bound", 100),
        ("%x = arith.muli %i, %i : i8 scf.for %j = %bound to %x", 10_000),
        ("%x = arith.select %flag, %i, %step : i8 scf.for %j = %x to %bound", 100),
        ("%x = arith.minsi %i, %n : i8 scf.for %j = %x to %bound", 100),
    ],
)
def test_a_negative_value_counts_with_its_sign(inner, iteration_count):
    inner += f" step %step : i8 {{ {COPY} }}"
    text = create_program(f"scf.for %i = %start to %bound step %step : i8 {{ {inner} }}", -100, 0)
    summary = bufferize_text(text.replace("i8", "i32"), assume_dim=1).report["summary"]
    assert summary["bytes_copied"] == 100 * 100 * iteration_count


def test_the_start_of_a_peeled_loop_is_not_negative():
    loop = f"""scf.for %i = %start to %bound step %step : i8 {{
      %rest = arith.remui %i, %bound : i8
      %whole = arith.subi %i, %rest : i8
      scf.for %j = %whole to %i step %step : i8 {{
        scf.for %k = %j to %i step %step : i8 {{ {COPY} }}
      }}
    }}"""
    summary = bufferize_text(create_program(loop), assume_dim=10).report["summary"]
    assert summary["bytes_copied"] == 100 * 10**3


@pytest.mark.parametrize("bound", [10, 10_000])
def test_a_tensor_of_rank_0_is_a_counter(bound):
    assert 100 * bound in get_copied_bytes(TENSOR_WHILE.replace("BOUND", str(bound)))


@pytest.mark.parametrize(
    "source",
    [
        "scf.for %size = %c0 to %limit step %c1 { LOOP }",
        "affine.for %size = 0 to 1000 { LOOP }",
        "scf.forall (%size) in (1000) { LOOP }",
        "%size = scf.if %flag -> index { scf.yield %c1 : index } "
        "else { scf.yield %limit : index } LOOP",
        "%size = scf.for %k = %c0 to %c1 step %c1 iter_args(%x = %limit) -> index "
        "{ scf.yield %x : index } LOOP",
        "%size = scf.execute_region -> index { scf.yield %limit : index } LOOP",
    ],
)
def test_assume_dim_does_not_replace_a_bound_that_the_program_states(source):
    constants = "".join(
        f"%{name} = arith.constant {number} : index\n"
        for name, number in [("c0", 0), ("c1", 1), ("limit", 1000)]
    )
    loop = source.replace("LOOP", f"scf.for %j = %c0 to %size step %c1 {{ {COPY} }}")
    summary = bufferize_text(create_program(constants + loop), assume_dim=1).report["summary"]
    assert summary["bytes_copied"] == 100 * 1000 * (1000 if source.endswith("}") else 1)


@pytest.mark.parametrize("loop", [WHILE, CYCLE, DO_WHILE], ids=["while", "cycle", "do-while"])
def test_the_peak_counts_an_allocation_for_each_iteration(loop):
    text = create_program(loop.replace("BODY", f"%buffer = memref.alloc() : {BUFFER}"))
    assert bufferize_text(text).report["summary"]["peak_bytes"] == 1000


@pytest.mark.parametrize("limit, expected", [(100, [10100, 10000]), (300, [None, None])])
def test_a_counter_may_be_cast_before_the_comparison(limit, expected):
    loop = WHILE.replace("BEFORE", "BEFORE\n%wide = arith.index_cast %i : i8 to index")
    loop = loop.replace("%i, %bound : i8", "%wide, %limit : index")
    text = create_program(f"%limit = arith.constant {limit} : index {loop}")
    assert get_copied_bytes(text) == expected


@pytest.mark.parametrize(
    "subscript",
    [
        "%index = arith.index_cast %i : i8 to index",
        "%x = arith.muli %i, %step : i8 %y = arith.addi %x, %start : i8 "
        "%index = arith.index_cast %y : i8 to index",
    ],
)
@pytest.mark.parametrize("guard", ["STORE", "scf.if %flag { STORE }"])
def test_a_copy_loop_may_compute_its_subscripts_and_guard_its_store(subscript, guard):
    store = guard.replace("STORE", f"memref.store %element, %b[%index] : {BUFFER}")
    loop = f"""scf.for %i = %start to %bound step %step : i8 {{
      {subscript}
      %element = memref.load %a[%index] : {BUFFER}
      {store}
    }}"""
    assert get_copied_bytes(create_program(loop)) == [40]
