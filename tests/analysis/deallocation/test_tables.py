"""Buffers in memrefs of memrefs are freed exactly once, or the program is rejected."""

import pytest
from generators.focused.buffer_programs import apply_passes, execute

from ir.core.diagnostics import IRError

PIPELINE = "buffer-deallocation-pipeline"
OPTION = "one-shot-bufferize bufferize-function-boundaries deallocate"
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 20))


def build_module(body, functions="", condition="true"):
    """Return a module that runs `body` with `%n` = 3, `%c`, and the table `%t` of 20 elements."""
    return f"""!b = memref<1xindex>
    !t = memref<?x!b>
    !tt = memref<?x!t>
    memref.global "private" @slot : memref<!b>
    {functions.replace("CONSTANTS", CONSTANTS)}
    func.func private @run(%n: index, %c: i1) {{ {CONSTANTS}
      %t = memref.alloc(%c20) : !t
      {body}
      return
    }}
    func.func @main() {{ {CONSTANTS}
      %c = arith.constant {condition}
      call @run(%c3, %c) : (index, i1) -> ()
      return
    }}"""


def store_new(name, index, table="%t", dialect="memref"):
    """Store a new buffer that holds `index` in `table`."""
    return f"""%{name} = memref.alloc() : !b
      memref.store {index}, %{name}[%c0] : !b
      {dialect}.store %{name}, {table}[{index}] : !t\n"""


def print_element(name, index, table="%t", dialect="memref"):
    return f"""%{name} = {dialect}.load {table}[{index}] : !t
      %{name}_value = memref.load %{name}[%c0] : !b
      vector.print %{name}_value : index\n"""


def free_element(name, index, table="%t", dialect="memref"):
    return print_element(name, index, table, dialect) + f"memref.dealloc %{name} : !b\n"


def repeat(body, upper="%n", lower="%c0", step="%c1", variable="%i"):
    return f"scf.for {variable} = {lower} to {upper} step {step} {{ {body} }}\n"


FILL, FREE = repeat(store_new("a", "%i")), repeat(free_element("x", "%i"))
HELPERS = f"""func.func private @fill(%t: !t, %n: index) {{ CONSTANTS {FILL} return }}
  func.func private @free_one(%t: !t, %i: index) {{ CONSTANTS {free_element("x", "%i")} return }}
  func.func private @free_all(%t: !t, %n: index) {{ CONSTANTS
    {repeat("func.call @free_one(%t, %i) : (!t, index) -> ()")}
    return
  }}
  func.func private @create(%n: index) -> !t {{ CONSTANTS
    %t = memref.alloc(%n) : !t
    {FILL}
    return %t : !t
  }}"""
FILL_ROW = repeat(store_new("a", "%j", "%row"), variable="%j")
FREE_ROW = repeat(free_element("x", "%j", "%row"), variable="%j")
FREE_ROWS = repeat(f"%row = memref.load %rows[%i] : !tt\n{FREE_ROW} memref.dealloc %row : !t")
NEW_ROW, STORE_ROW = "%row = memref.alloc(%n) : !t\n", "memref.store %row, %rows[%i] : !tt\n"
ROWS = "%rows = memref.alloc(%n) : !tt\n"
TENSOR = """%tensor = tensor.from_elements %n : tensor<1xindex>
  %a = bufferization.to_buffer %tensor : tensor<1xindex> to !b
  memref.store %a, %t[%c0] : !t\n"""

LAST = "%last = arith.subi %n, %c1 : index\n"
REVERSE, SHIFT = "%j = arith.subi %last, %i : index\n", "%j = arith.addi %i, %c2 : index\n"


def repeat_while(body, start="%c0", predicate="slt", bound="%n", update="addi"):
    return f"""scf.while (%counter = {start}) : (index) -> index {{
        %continues = arith.cmpi {predicate}, %counter, {bound} : index
        scf.condition(%continues) %counter : index
      }} do {{ ^bb0(%i: index): {body}
        %next = arith.{update} %i, %c1 : index
        scf.yield %next : index
      }}\n"""


def free_if(comparison):
    return f"%guard = arith.cmpi {comparison} : index\n scf.if %guard {{ {FREE} }}"


def repeat_nest(body, height="%n", width="%n", stride="%n"):
    """Run `body` with `%k` = `%i` * `stride` + `%j`, for `%i` < `height` and `%j` < `width`."""
    inner = repeat(f"%k = arith.addi %row, %j : index\n{body}", width, variable="%j")
    return repeat(f"%row = arith.muli %i, {stride} : index\n{inner}", height)


FILL_NEST, FREE_NEST = store_new("a", "%k"), free_element("x", "%k")
GRID = "%grid = memref.alloc(%n, %n) : memref<?x?x!b>\n"
FILL_CELL = "%a = memref.alloc() : !b\n memref.store %a, %grid[%i, %j] : memref<?x?x!b>\n"
FREE_CELL = "%x = memref.load %grid[%i, %j] : memref<?x?x!b>\n memref.dealloc %x : !b\n"
FILL_GRID = GRID + f"scf.forall (%i, %j) in (%n, %n) {{ {FILL_CELL} }}\n"


def fill_if(comparison):
    return f"%fills = arith.cmpi {comparison} : index\n scf.if %fills {{ {FILL} }}\n"


# The pass takes these buffers over.
TRACKED = {
    "free-of-loaded": store_new("a", "%c1") + free_element("x", "%c1"),
    "never-freed": store_new("a", "%c1") + print_element("x", "%c1"),
    "never-loaded": store_new("a", "%c1"),
    "overwritten": store_new("a", "%c1") + store_new("b", "%c1") + free_element("x", "%c1"),
    "one-of-two-freed": store_new("a", "%c0") + store_new("b", "%c1") + free_element("x", "%c1"),
    "freed-on-one-path": store_new("a", "%c1") + f"scf.if %c {{ {free_element('x', '%c1')} }}",
    "dynamic-index": store_new("a", "%c0")
    + store_new("b", "%c1")
    + "%i = arith.select %c, %c0, %c1 : index\n"
    + free_element("x", "%i"),
    "freed-in-loop": store_new("a", "%c0")
    + store_new("b", "%c1")
    + repeat(free_element("x", "%i"), "%c2"),
    "overwritten-in-loop": repeat(store_new("a", "%c1") + print_element("x", "%c1")),
    "stored-later-in-loop": store_new("a", "%c1")
    + "%b = bufferization.clone %a : !b to !b\n"
    + repeat(print_element("x", "%c1") + "memref.store %b, %t[%c1] : !t"),
    "across-blocks": store_new("a", "%c1")
    + f"cf.cond_br %c, ^free, ^exit\n^free: {free_element('x', '%c1')} cf.br ^exit\n^exit:",
}
# The program frees these itself.
PROVEN = {
    "same-range": FILL + FREE,
    "reversed-frees": FILL + LAST + repeat(REVERSE + free_element("x", "%j")),
    "reversed-stores": LAST + repeat(REVERSE + store_new("a", "%j")) + FREE,
    "reversed-callee": FILL
    + LAST
    + repeat(REVERSE + "func.call @free_one(%t, %j) : (!t, index) -> ()"),
    "reversed-affine": FILL.replace("%n", "%c3")
    + f"affine.for %i = 0 to 3 {{ {free_element('x', '2 - %i', dialect='affine')} }}",
    "shifted": repeat(SHIFT + store_new("a", "%j")) + repeat(SHIFT + free_element("x", "%j")),
    "recomputed-bound": LAST
    + "%other = arith.subi %n, %c1 : index\n"
    + FILL.replace("%n", "%last")
    + FREE.replace("%n", "%other"),
    "while-loops": repeat_while(store_new("a", "%i")) + repeat_while(free_element("x", "%i")),
    "descending-while": FILL
    + LAST
    + repeat_while(free_element("x", "%i"), "%last", "sge", "%c0", "subi"),
    "guarded-by-size": FILL + free_if("sgt, %n, %c0"),
    "recomputed-guard": fill_if("sgt, %n, %c1") + free_if("sgt, %n, %c1"),
    "linear-index": repeat_nest(FILL_NEST) + repeat_nest(FREE_NEST),
    "linear-stores": repeat_nest(FILL_NEST, "%c2", "%c3", "%c3")
    + "%count = arith.constant 6 : index\n"
    + FREE.replace("%n", "%count"),
    "linear-frees": "%count = arith.muli %c2, %n : index\n"
    + FILL.replace("%n", "%count")
    + repeat_nest(FREE_NEST, "%c2"),
    "linear-forall": "scf.forall (%i, %j) in (%n, %n) { %row = arith.muli %n, %i : index\n"
    + f"%k = arith.addi %j, %row : index\n {FILL_NEST} }}\n"
    + repeat_nest(FREE_NEST),
    "two-dimensional-forall": FILL_GRID + f"scf.forall (%i, %j) in (%n, %n) {{ {FREE_CELL} }}",
    "two-dimensional-parallel": FILL_GRID
    + f"scf.parallel (%j, %i) = (%c0, %c0) to (%n, %n) step (%c1, %c1) {{ {FREE_CELL} }}",
    "read-between": FILL + repeat(print_element("x", "%i")) + FREE,
    "long-constant-range": (FILL + FREE).replace("%n", "%c20"),
    "size-of-table": ("%d = memref.dim %t, %c0 : !t\n" + FILL.replace("%n", "%d"))
    + FREE.replace("%n", "%c20"),
    "unrolled-frees": FILL.replace("%n", "%c2")
    + free_element("x", "%c1")
    + free_element("y", "%c0"),
    "affine": f"affine.for %i = 0 to 3 {{ {store_new('a', '%i', dialect='affine')} }}\n"
    + f"affine.for %i = 0 to 3 {{ {free_element('x', '%i', dialect='affine')} }}",
    "parallel": f"scf.forall (%i) in (%n) {{ {store_new('a', '%i')} }}\n" + FREE,
    "same-condition": f"scf.if %c {{ {FILL} }}\n scf.if %c {{ {FREE} }}",
    "replaced-elements": FILL + repeat(free_element("x", "%i") + store_new("a", "%i")) + FREE,
    "replaced-in-loop": store_new("first", "%c1")
    + repeat(free_element("x", "%c1") + store_new("a", "%c1"))
    + free_element("last", "%c1"),
    "one-element-replaced": (
        FILL
        + "%k = arith.select %c, %c0, %c1 : index\n"
        + free_element("old", "%k")
        + store_new("b", "%k")
        + FREE
    ).replace("%n", "%c20"),
    "repeated": repeat(FILL + FREE, variable="%round"),
    "two-tables": "%u = memref.alloc(%n) : !t\n"
    + repeat(store_new("a", "%i") + store_new("b", "%i", "%u"))
    + repeat(free_element("x", "%i") + free_element("y", "%i", "%u")),
    "copied-table": FILL
    + "%u = memref.alloc(%c20) : !t\n memref.copy %t, %u : !t to !t\n"
    + repeat(free_element("x", "%i", "%u")),
    "reallocated-table": FILL
    + "%u = memref.realloc %t(%n) : !t to !t\n"
    + repeat(free_element("x", "%i", "%u")),
    "helpers": """call @fill(%t, %n) : (!t, index) -> ()
      call @free_all(%t, %n) : (!t, index) -> ()""",
    "returned-tables": """%u = call @create(%n) : (index) -> !t
      %v = call @create(%c2) : (index) -> !t
      call @free_all(%u, %n) : (!t, index) -> ()
      call @free_all(%v, %c2) : (!t, index) -> ()""",
    "rows-filled-first": ROWS + repeat(NEW_ROW + FILL_ROW + STORE_ROW) + FREE_ROWS,
    "rows-stored-first": ROWS + repeat(NEW_ROW + STORE_ROW + FILL_ROW) + FREE_ROWS,
    "rows-reloaded": ROWS
    + repeat(NEW_ROW + STORE_ROW)
    + repeat("%row = memref.load %rows[%i] : !tt\n" + FILL_ROW)
    + FREE_ROWS,
}
GLOBAL = "%slot = memref.get_global @slot : memref<!b>\n %a = memref.alloc() : !b\n"
PUBLISH = "memref.store %a, %slot[] : memref<!b>\n"
LEAKING = {
    "shorter-range": FILL + FREE.replace("%n", "%c2"),
    "reversed-off-by-one": FILL + repeat(REVERSE.replace("%last", "%n") + free_element("x", "%j")),
    "shifted-stores": repeat(SHIFT + store_new("a", "%j")) + FREE,
    "overwritten-by-shift": repeat(
        SHIFT + store_new("a", "%j") + "%b = memref.alloca() : !b\n memref.store %b, %t[%i] : !t"
    )
    + repeat(SHIFT + free_element("x", "%j")),
    "shorter-while": FILL + repeat_while(free_element("x", "%i"), start="%c1"),
    "descending-while-skips-zero": FILL
    + LAST
    + repeat_while(free_element("x", "%i"), "%last", "sgt", "%c0", "subi"),
    "guarded-by-larger-size": FILL + free_if("sgt, %n, %c1"),
    "different-guard": fill_if("sgt, %n, %c1") + free_if("sgt, %n, %c3"),
    "overlapping-rows": repeat_nest(FILL_NEST, stride="%c2") + repeat_nest(FREE_NEST, stride="%c2"),
    "shorter-rows": repeat_nest(FILL_NEST) + repeat_nest(FREE_NEST, width="%c2"),
    "fewer-rows": repeat_nest(FILL_NEST) + repeat_nest(FREE_NEST, height="%c2"),
    "negative-bounds": "%m = arith.subi %c0, %n : index\n %count = arith.muli %m, %m : index\n"
    + FILL.replace("%n", "%count")
    + repeat_nest(FREE_NEST, "%m", "%m", "%m"),
    "narrower-forall": FILL_GRID + f"scf.forall (%i, %j) in (%n, 2) {{ {FREE_CELL} }}",
    "forall-overwrites": f"scf.forall (%i, %j) in (%n, %n) {{ {store_new('a', '%i')} }}\n" + FREE,
    "later-start": FILL + repeat(free_element("x", "%i"), lower="%c1"),
    "larger-step": FILL + repeat(free_element("x", "%i"), step="%c2"),
    "one-element": FILL + free_element("x", "%c0"),
    "filled-twice": FILL + FILL + FREE,
    "filled-repeatedly": repeat(FILL, variable="%round") + FREE,
    "one-overwritten": FILL + store_new("b", "%c1") + FREE,
    "overwritten-in-loop": repeat(store_new("a", "%c1")) + free_element("x", "%c1"),
    "conditional-loop": FILL + f"scf.if %c {{ {FREE} }}",
    "conditional-element": FILL + repeat(f"scf.if %c {{ {free_element('x', '%i')} }}"),
    "overwritten-by-callee": FILL + "call @fill(%t, %n) : (!t, index) -> ()\n" + FREE,
    "shorter-range-in-callee": """%u = call @create(%n) : (index) -> !t
      call @free_all(%u, %c2) : (!t, index) -> ()""",
    "one-row": ROWS
    + repeat(NEW_ROW + FILL_ROW + STORE_ROW)
    + f"%row = memref.load %rows[%c0] : !tt\n{FREE_ROW}",
    "global-on-one-path": GLOBAL + f"scf.if %c {{ {PUBLISH} }}",
    "global-overwritten": GLOBAL
    + PUBLISH
    + (GLOBAL + PUBLISH).replace("%a", "%b").split("\n", 1)[1],
}


def select_helpers(body):
    return HELPERS if "call @" in body else ""


@pytest.mark.parametrize("steps", [[PIPELINE] * 2, [OPTION + " optimize arena"]], ids=str)
@pytest.mark.parametrize("condition", ["true", "false"])
@pytest.mark.parametrize("name", TRACKED | PROVEN)
def test_every_stored_buffer_is_freed_once(name, condition, steps):
    body = (TRACKED | PROVEN)[name]
    text = build_module(body, select_helpers(body), condition)
    result = apply_passes(text, *steps)
    run, printed = execute(result)
    assert (printed, run.leaks) == (execute(text)[1], [])
    assert "tracked_access" not in result


def test_a_stored_buffer_that_bufferization_allocates_is_freed():
    run, printed = execute(apply_passes(build_module(TENSOR + print_element("x", "%c0")), OPTION))
    assert (printed, run.leaks) == ([3], [])


@pytest.mark.parametrize("name", LEAKING)
def test_a_stored_buffer_that_may_leak_is_a_located_error(name):
    text = build_module(LEAKING[name], select_helpers(LEAKING[name]), "false")
    with pytest.raises(IRError, match="may not be freed on every path") as error:
        apply_passes(text, PIPELINE)
    line_start = text.rindex("\n", 0, error.value.source_offset)
    assert "memref.alloc" in text[line_start:].split("\n")[1]


def build_unrolled_table(count):
    """Return a module that fills a table of `count` elements, which a callee frees."""
    stores = "".join(
        f"%k{n} = arith.constant {n} : index\n" + store_new(f"a{n}", f"%k{n}", "%u")
        for n in range(count)
    )
    body = f"""%count = arith.constant {count} : index
      %u = memref.alloc(%count) : !t
      {stores}
      call @free_all(%u, %count) : (!t, index) -> ()"""
    return build_module(body, HELPERS)


def test_a_large_table_is_proven_within_the_linear_step_budget():
    assert execute(apply_passes(build_unrolled_table(800), PIPELINE))[0].leaks == []


def test_a_proof_that_exceeds_the_step_budget_is_refused():
    tables = [f"%u{n}" for n in range(150)]
    body = "".join(f"{u} = memref.alloc(%n) : !t\n" + FILL.replace("%t", u) for u in tables)
    body += "".join(FREE.replace("%t", u) for u in tables)
    with pytest.raises(IRError, match="too many such buffers or paths"):
        apply_passes(build_module(body), PIPELINE)
