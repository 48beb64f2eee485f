"""A comparison does not pass if the code that determines an unknown factor has changed."""

import json

import pytest
from helpers.changes import diff_texts, disguise_program
from helpers.gate import write_files
from helpers.server import ONESHOT, run_command

COMPARE = "--baseline=base.json"
ACCEPT = (COMPARE, "--update-baseline")
COPY = "memref.copy %a, %b : memref<8xf32> to memref<8xf32>"
DOUBLING = """scf.while (%i = %c1) : (index) -> index {
    %continues = arith.cmpi slt, %i, %limit : index
    scf.condition(%continues) %i : index
  } do {
  ^bb0(%j: index):
    BODY
    %next = arith.addi %j, %j : index
    scf.yield %next : index
  }"""
LOOPS = {
    "geometric": DOUBLING,
    "layout": DOUBLING.replace(
        "BODY",
        "linalg.transpose ins(%m : memref<2x2xf32>) outs(%t : memref<2x2xf32>) permutation=[1, 0]",
    ),
    "callee": DOUBLING.replace(
        "BODY", "func.call @copy(%a, %b) : (memref<8xf32>, memref<8xf32>) -> ()"
    ),
    "cycle": """cf.br ^header(%c1 : index)
^header(%i: index):
  BODY
  %next = arith.addi %i, %i : index
  %continues = arith.cmpi slt, %next, %limit : index
  cf.cond_br %continues, ^header(%next : index), ^exit
^exit:""",
    "counter in memory": """%cell = memref.alloca() : memref<index>
  memref.store %limit, %cell[] : memref<index>
  scf.while : () -> () {
    %i = memref.load %cell[] : memref<index>
    %continues = arith.cmpi sgt, %i, %c0 : index
    %next = arith.subi %i, %c1 : index
    memref.store %next, %cell[] : memref<index>
    scf.condition(%continues)
  } do {
    BODY
    scf.yield
  }""",
    "returned bound": """%bound = func.call @get_limit() : () -> index
  scf.for %i = %c0 to %bound step %c1 { BODY }""",
    "global bound": """%global = memref.get_global @limit : memref<index>
  %bound = memref.load %global[] : memref<index>
  scf.for %i = %c0 to %bound step %c1 { BODY }""",
    "remainder": """%bound = arith.remui %n, %limit : index
  scf.for %i = %c0 to %bound step %c1 { BODY }""",
    "size": """%size = func.call @get_limit() : () -> index
  %x = memref.alloc(%size) : memref<?xf32>
  %y = bufferization.clone %x : memref<?xf32> to memref<?xf32>""",
    "shift": """%bound = arith.shli %limit, %n : index
  scf.for %i = %c0 to %bound step %c1 { BODY }""",
    "recursion": "func.call @recurse(%a, %b, %limit) : (memref<8xf32>, memref<8xf32>, index) -> ()",
}
CALLEES = {
    "@copy": f"""func.func private @copy(%a: memref<8xf32>, %b: memref<8xf32>) {{
  {COPY}
  return
}}""",
    "@get_limit": """func.func private @get_limit() -> index {
  %limit = arith.constant 100 : index
  return %limit : index
}""",
    "@limit": 'memref.global "private" constant @limit : memref<index> = dense<100>',
    "@recurse": f"""func.func private @recurse(%a: memref<8xf32>, %b: memref<8xf32>,
    %depth: index) {{
  %c1 = arith.constant 1 : index
  %continues = arith.cmpi sgt, %depth, %c1 : index
  {COPY}
  scf.if %continues {{
    %next = arith.subi %depth, %c1 : index
    func.call @recurse(%a, %b, %next) : (memref<8xf32>, memref<8xf32>, index) -> ()
  }}
  return
}}""",
}
TENSOR_LOOP = """func.func @f(%t: tensor<8xf32>, %x: f32, %k: index) -> (tensor<8xf32>, f32) {
  %tolerance = arith.constant 1.0e-2 : f32
  %factor = arith.constant 0.5 : f32
  %value = arith.constant 7.0 : f32
  %r:2 = scf.while (%u = %t, %error = %x) : (tensor<8xf32>, f32) -> (tensor<8xf32>, f32) {
    %continues = arith.cmpf ogt, %error, %tolerance : f32
    scf.condition(%continues) %u, %error : tensor<8xf32>, f32
  } do {
  ^bb0(%u: tensor<8xf32>, %error: f32):
    %v = tensor.insert %value into %u[%k] : tensor<8xf32>
    vector.print %value : f32
    %old = tensor.extract %u[%k] : tensor<8xf32>
    %w = tensor.insert %old into %v[%k] : tensor<8xf32>
    %y = bufferization.materialize_in_destination %w in %u
      : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
    %next = arith.mulf %error, %factor : f32
    scf.yield %y, %next : tensor<8xf32>, f32
  }
  return %r#0, %r#1 : tensor<8xf32>, f32
}
"""


def create_program(loop):
    callees = "\n".join(text for name, text in CALLEES.items() if name in loop)
    return f"""{callees}
func.func @f(%a: memref<8xf32>, %b: memref<8xf32>, %m: memref<2x2xf32>,
    %t: memref<2x2xf32>, %n: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %limit = arith.constant 100 : index
  %unrelated = arith.constant 7 : index
  vector.print %unrelated : index
  {loop.replace("BODY", COPY)}
  return
}}
"""


@pytest.mark.parametrize("flags", [[], ["--assume-dim=16"]])
@pytest.mark.parametrize("name", LOOPS)
def test_a_raised_bound_is_not_passed(gate, name, flags):
    old = create_program(LOOPS[name])
    assert gate("a.mlir", *ACCEPT, *flags, files={"a.mlir": old}).status == 0
    equivalent = disguise_program(old).replace("constant 7", "constant 8")
    assert gate("a.mlir", COMPARE, *flags, files={"a.mlir": equivalent}).status == 0
    new = old.replace("100", "100000")
    run = gate("a.mlir", COMPARE, *flags, files={"a.mlir": new})
    assert (run.status, run.codes) == (2, {"a.mlir": ["changed-factor"]})
    assert "changed-factor" in gate("a.mlir", *ACCEPT, *flags).err
    assert gate("a.mlir", COMPARE, *flags).status == 0
    assert diff_texts(old, equivalent)["changed_factors"] == []
    assert len(diff_texts(old, new)["changed_factors"]) == 1


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("1.0e-2", "1.0e-6", 2),
        ("0.5", "0.9", 2),
        ("ogt", "oge", 2),
        ("7.0", "8.0", 0),
        ("8x", "9x", 1),
    ],
)
def test_only_the_slice_of_the_condition_matters(gate, before, after, status):
    gate("a.mlir", *ACCEPT, files={"a.mlir": TENSOR_LOOP})
    run = gate("a.mlir", COMPARE, files={"a.mlir": TENSOR_LOOP.replace(before, after)})
    assert run.status == status
    if status == 2:
        assert [
            violation["line"] for violation in json.loads(run.out)["files"][0]["violations"]
        ] == [5]


@pytest.mark.parametrize(
    "loop",
    [
        DOUBLING.replace("BODY", "") + f"\n{COPY}",
        "%bound = arith.muli %n, %limit : index\nscf.for %i = %c0 to %bound step %c1 { BODY }",
        "scf.for %i = %c0 to %limit step %c1 { scf.for %j = %c0 to %i step %c1 { BODY } }",
    ],
)
def test_other_loops_are_compared_by_cost(gate, loop):
    old = create_program(loop)
    gate("a.mlir", *ACCEPT, files={"a.mlir": old})
    assert gate("a.mlir", COMPARE, files={"a.mlir": old.replace("100", "50")}).status == 0


@pytest.mark.parametrize(
    ("name", "before", "after", "status"),
    [
        ("remainder", "@f(", "@f(%flag: i1, ", 0),
        ("remainder", "%n: index)", "%other: index, %n: index)", 2),
        ("returned bound", "@get_limit", "@read_limit", 0),
        ("global bound", "@limit", "@bound", 0),
        ("remainder", "%n, %limit :", "%n, %limit {my.tag = 1, note} :", 0),
        ("shift", "%limit, %n :", "%limit, %n overflow<nsw> :", 2),
    ],
)
def test_an_edit_that_keeps_the_factor_is_no_change(gate, name, before, after, status):
    old = create_program(LOOPS[name])
    gate("a.mlir", *ACCEPT, files={"a.mlir": old})
    assert gate("a.mlir", COMPARE, files={"a.mlir": old.replace(before, after)}).status == status


GLOBALS = """memref.global DECLARATION @first : memref<index> INITIALIZER
memref.global DECLARATION @second : memref<index> INITIALIZER
func.func @set(%x: index) {
  %cell = memref.get_global @first : memref<index>
  memref.store %x, %cell[] : memref<index>
  return
}
""" + create_program(LOOPS["global bound"].replace("@limit", "@first"))


@pytest.mark.parametrize(
    ("declaration", "initializer", "status"),
    [('"private"', "= dense<1>", 0), ('"public"', "= dense<1>", 2), ('"private"', "", 2)],
)
def test_the_name_of_a_global_matters_if_other_code_can_set_it(
    gate, declaration, initializer, status
):
    old = GLOBALS.replace("DECLARATION", declaration).replace("INITIALIZER", initializer)
    gate("a.mlir", *ACCEPT, files={"a.mlir": old})
    assert gate("a.mlir", COMPARE, files={"a.mlir": old.replace("first", "z")}).status == status
    other = old.replace("%global = memref.get_global @first", "%global = memref.get_global @second")
    assert gate("a.mlir", COMPARE, files={"a.mlir": other}).status == 2


def test_an_argument_of_a_private_function_is_identified_by_its_operands(gate):
    def create_files(parameters, operands):
        types = ", ".join(["index"] * len(operands))
        text = f"""func.func private @g(%a: memref<8xf32>, %b: memref<8xf32>, {parameters}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          {DOUBLING.replace("BODY", COPY)}
          return
        }}"""
        call = f"call @g(%a, %b, {', '.join(operands)})"
        signature = f"(memref<8xf32>, memref<8xf32>, {types}) -> ()"
        return {"a.mlir": text + create_program(f"{call} : {signature}")}

    gate("a.mlir", *ACCEPT, files=create_files("%limit: index", ["%limit"]))
    parameters = "%other: index, %limit: index"
    assert gate("a.mlir", COMPARE, files=create_files(parameters, ["%n", "%limit"])).status == 0
    assert gate("a.mlir", COMPARE, files=create_files(parameters, ["%limit", "%n"])).status == 2


def test_a_size_depends_on_no_element_of_the_tensor_that_it_measures(gate):
    old = """func.func @f(%t: tensor<?xf32>, %u: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %tile = arith.constant 100 : index
      %x = arith.constant 7.0 : f32
      %v = tensor.insert %x into %t[%c0] : tensor<?xf32>
      %size = tensor.dim %v, %c0 : tensor<?xf32>
      %rest = arith.remui %size, %tile : index
      %s = tensor.extract_slice %v[0] [%rest] [1] : tensor<?xf32> to tensor<?xf32>
      %r = tensor.insert_slice %s into %u[0] [%rest] [1] : tensor<?xf32> into tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    gate("a.mlir", *ACCEPT, files={"a.mlir": old})
    assert gate("a.mlir", COMPARE, files={"a.mlir": old.replace("7.0", "8.0")}).status == 0
    assert gate("a.mlir", COMPARE, files={"a.mlir": old.replace("100", "900")}).status == 2


def create_loop(bound="", start="%c0", end="%bound", step="%c1"):
    return f"{bound}\nscf.for %i = {start} to {end} step {step} {{ BODY }}"


def create_clone(size):
    return f"""{size}
      %x = memref.alloc(%size) : memref<?xf32>
      %y = bufferization.clone %x : memref<?xf32> to memref<?xf32>"""


QUARTER = "%quarter = affine.apply affine_map<()[n] -> (n floordiv 4)>()[%n]\n"
SCALED_STEP = "%step = arith.muli %quarter, %limit : index"
# Each new program costs more than the old one, but its coefficients are the same.
APPROXIMATIONS = {
    "dynamic step": (
        create_loop(QUARTER + SCALED_STEP, end="%n", step="%step"),
        create_loop(QUARTER, end="%n", step="%quarter"),
    ),
    "removed step": (create_loop(QUARTER, end="%n", step="%quarter"), create_loop(end="%n")),
    "lower bound": (create_loop(start="%limit", end="%n"), create_loop(start="%c1", end="%n")),
    "removed lower bound": (create_loop(start="%limit", end="%n"), create_loop(end="%n")),
    "shifted induction variable": tuple(
        f"""%end = arith.addi {start}, %c1 : index
        scf.for %j = {start} to %end step %c1 {{ {create_loop(start="%j", end="%n")} }}"""
        for start in ("%limit", "%c1")
    ),
    "remainder in a map": tuple(
        create_loop(f"%bound = affine.apply affine_map<()[n] -> ((n - {k}) mod 64)>()[%n]")
        for k in (2, 1)
    ),
    "size": tuple(create_clone(f"%size = arith.subi %n, {k} : index") for k in ("%limit", "%c1")),
    "exact size": (
        create_clone("%size = arith.subi %n, %limit : index"),
        create_clone("%size = arith.subi %n, %c0 : index"),
    ),
}


@pytest.mark.parametrize("flags", [[], ["--assume-dim=1000"]])
@pytest.mark.parametrize("name", APPROXIMATIONS)
def test_a_change_that_a_formula_omits_is_not_passed(gate, name, flags):
    old, new = map(create_program, APPROXIMATIONS[name])
    gate("a.mlir", *ACCEPT, *flags, files={"a.mlir": old})
    equivalent = disguise_program(old).replace("constant 7", "constant 8")
    assert gate("a.mlir", COMPARE, *flags, files={"a.mlir": equivalent}).status == 0
    run = gate("a.mlir", COMPARE, *flags, files={"a.mlir": new})
    assert run.status == 2 and "changed-factor" in run.out
    assert diff_texts(old, new)["changed_factors"]


def test_a_factor_may_be_removed_with_its_copy(gate):
    kept = create_loop(end="%n")
    old, new = create_program(kept + create_loop(start="%c1", end="%n")), create_program(kept)
    gate("a.mlir", *ACCEPT, files={"a.mlir": old})
    assert gate("a.mlir", COMPARE, files={"a.mlir": new}).status == 0
    assert diff_texts(old, new)["changed_factors"] == []


@pytest.mark.parametrize(
    ("old", "new", "status"), [("high[1]", "high[1000]", 2), ("7.0", "8.0", 0)]
)
def test_a_loop_carried_size_depends_on_shapes_only(gate, old, new, status):
    text = """func.func @f(%t: tensor<?xf32>, %x: f32, %n: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %value = arith.constant 7.0 : f32
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %t) -> tensor<?xf32> {
        %v = tensor.insert %value into %u[%c0] : tensor<?xf32>
        %w = tensor.pad %v low[0] high[1] {
        ^bb0(%j: index):
          tensor.yield %x : f32
        } : tensor<?xf32> to tensor<?xf32>
        scf.yield %w : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }"""
    flag = "--allow-return-allocs-from-loops"
    assert gate("a.mlir", *ACCEPT, flag, files={"a.mlir": text}).status == 0
    assert gate("a.mlir", COMPARE, flag, files={"a.mlir": text.replace(old, new)}).status == status


def test_the_digest_is_the_same_in_every_release(gate, tmp_path):
    gate("a.mlir", *ACCEPT, files={"a.mlir": create_program(DOUBLING)})
    record = json.loads((tmp_path / "base.json").read_text())["files"]["a.mlir"]
    assert record["functions"]["f"]["factors"] == {"d6863153d5a3290f": 1}


def test_diff_says_that_it_could_not_compare(tmp_path):
    write_files(tmp_path, {"old.mlir": TENSOR_LOOP, "new.mlir": TENSOR_LOOP.replace("0.5", "0.9")})
    completed = run_command(ONESHOT, "diff", "old.mlir", "new.mlir", cwd=tmp_path)
    assert completed.returncode == 2
    assert "could not compare: 1 unknown factor changed (line 5)" in completed.stdout
