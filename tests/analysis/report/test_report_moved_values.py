"""A repeated store of a value that was only loaded is data movement, however it is spelled."""

import pytest
from helpers.report import bufferize_text, check_report

COPY, NOTHING = "explicit-copy", None
SHUFFLE, TRANSPOSE = "materialized-shuffle", "materialized-transpose"
FLAT, SQUARE, INDICES = "memref<64xf32>", "memref<8x8xf32>", "memref<64xindex>"
VECTOR = "vector<64xf32>"


def create_function(body):
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 8, 63, 64))
    return f"""
    memref.global "private" constant @splat : {INDICES} = dense<2>
    func.func private @move(%a: {FLAT}, %b: {FLAT}, %i: index) {{
      {"%x = memref.load %a[%i] : FLAT memref.store %x, %b[%i] : FLAT" if "@move" in body else ""}
      return
    }}
    func.func private @get(%a: FLAT, %i: index, %x: f32) -> (f32, f32, f32) {{
      %y = memref.load %a[%i] : FLAT
      %z = arith.negf %y : f32
      return %y, %x, %z : f32, f32, f32
    }}
    func.func @f(%a: FLAT, %b: FLAT, %m: {SQUARE}, %t: {SQUARE}, %indices: {INDICES},
        %n: index, %pad: f32, %mask: vector<64xi1>, %lanes: vector<64xindex>) {{
      {constants}
      {body}
      return
    }}""".replace("FLAT", FLAT)


def create_loop(body):
    return f"scf.for %i = %c0 to %c64 step %c1 {{ {body} }}"


def create_nest(body):
    return f"affine.for %i = 0 to 8 {{ affine.for %j = 0 to 8 {{ {body} }} }}"


def create_payload(body, input_map="i", source=f"%a : {FLAT}"):
    return f"""linalg.generic {{iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> ({input_map})>, affine_map<(i) -> (i)>]}}
        ins({source}) outs(%b : FLAT) {{
      ^bb0(%in: f32, %out: f32):
        %i = linalg.index 0 : index
        {body}
      }}"""


def check_movement(body, code, byte_count=256):
    report = check_report(create_function(body))
    entries = report["copies"] + report["layout_findings"]
    assert [(entry["code"], entry["bytes"]) for entry in entries] == (
        [] if code is NOTHING else [(code, byte_count)]
    )


LOAD = "%x = memref.load %a[%k] : FLAT"
LOAD_SQUARE = f"%x = memref.load %m[%r, %c] : {SQUARE}"
GUARD = "%p = arith.cmpi slt, %i, %n : index"
# Each defines `%x` from the induction variable `%i`.
ELEMENTS = {
    "offset": (f"%k = arith.addi %i, %n : index {LOAD}", COPY),
    "row": (f"%x = memref.load %m[%n, %i] : {SQUARE}", COPY),
    "quotient and remainder": (
        f"%r = arith.shrui %i, %c3 : index %c = arith.remui %i, %c8 : index {LOAD_SQUARE}",
        COPY,
    ),
    "delinearized": (
        f"%r, %c = affine.delinearize_index %i into (8, 8) : index, index {LOAD_SQUARE}",
        COPY,
    ),
    "reversed": (f"%k = arith.subi %c63, %i : index {LOAD}", SHUFFLE),
    "reversed by a map": (f"%k = affine.apply affine_map<(i) -> (63 - i)>(%i) {LOAD}", SHUFFLE),
    "rotated": (f"%k = affine.apply affine_map<(i) -> ((i + 3) mod 64)>(%i) {LOAD}", SHUFFLE),
    "clamped": (f"%k = arith.minsi %i, %n : index {LOAD}", SHUFFLE),
    "guarded": (
        f"""{GUARD} %x = scf.if %p -> f32 {{
          %y = memref.load %a[%i] : FLAT scf.yield %y : f32
        }} else {{ scf.yield %pad : f32 }}""",
        SHUFFLE,
    ),
    "padded": (
        f"{GUARD} %y = memref.load %a[%i] : FLAT %x = arith.select %p, %pad, %y : f32",
        SHUFFLE,
    ),
    "splat index": (
        f"%g = memref.get_global @splat : {INDICES} %k = memref.load %g[%i] : {INDICES} {LOAD}",
        SHUFFLE,
    ),
    "lookup": (f"%k = memref.load %indices[%i] : {INDICES} {LOAD}", NOTHING),
    "lookup in a column": (
        f"%k = memref.load %indices[%i] : {INDICES} %x = memref.load %m[%k, %i] : {SQUARE}",
        NOTHING,
    ),
    "index that a size selects": (
        f"%p = arith.cmpi eq, %n, %c1 : index %k = arith.select %p, %c0, %i : index {LOAD}",
        SHUFFLE,
    ),
    "maximum": (
        """%y = memref.load %a[%i] : FLAT %p = arith.cmpf ogt, %y, %pad : f32
        %x = arith.select %p, %y, %pad : f32""",
        NOTHING,
    ),
    "computed alternative": (
        f"""{GUARD} %y = memref.load %a[%i] : FLAT %z = arith.negf %y : f32
        %x = arith.select %p, %y, %z : f32""",
        NOTHING,
    ),
}


@pytest.mark.parametrize("name", ELEMENTS)
def test_a_loop_and_a_payload_count_alike(name):
    definition, code = ELEMENTS[name]
    check_movement(create_loop(f"{definition} memref.store %x, %b[%i] : FLAT"), code)
    check_movement(create_payload(f"{definition} linalg.yield %x : f32"), code)


LOAD_IN_NEST = f"%x = memref.load %m[%i, %j] : {SQUARE}"
STORE_AT_K = "memref.store %x, %b[%k] : FLAT"
LOAD_VECTOR = f"%v = vector.load %a[%c0] : FLAT, {VECTOR}"
STORE_VECTOR = f"vector.store %w, %b[%c0] : FLAT, {VECTOR}"
GATHER = f"""{LOAD_VECTOR} %w = vector.gather %a[%c0][%k], %mask, %v
    : FLAT, vector<64xindex>, vector<64xi1>, {VECTOR} into {VECTOR} {STORE_VECTOR}"""
ATOMIC = (
    "%x = memref.load %a[%i] : FLAT %o = memref.atomic_rmw KIND %x, %b[%i] : (f32, FLAT) -> f32"
)
CALL = "func.call @move(%a, %b, %i) : (FLAT, FLAT, index) -> ()"
GET = """%y = memref.load %a[%i] : FLAT
    %x:3 = func.call @get(%a, %i, %y) : (FLAT, index, f32) -> (f32, f32, f32)
    memref.store %x#INDEX, %b[%i] : FLAT"""
PROGRAMS = {
    "loaded by a callee": (create_loop(GET.replace("INDEX", "0")), SHUFFLE),
    "returned by a callee": (create_loop(GET.replace("INDEX", "1")), SHUFFLE),
    "computed by a callee": (create_loop(GET.replace("INDEX", "2")), NOTHING),
    "passed to a block": (
        create_loop("""scf.execute_region {
          %y = memref.load %a[%i] : FLAT cf.br ^next(%y : f32)
          ^next(%x: f32): memref.store %x, %b[%i] : FLAT scf.yield
        }"""),
        SHUFFLE,
    ),
    "linearized": (
        create_nest(
            f"%k = affine.linearize_index [%i, %j] by (8, 8) : index {LOAD_IN_NEST} {STORE_AT_K}"
        ),
        COPY,
    ),
    "row-major sum": (
        create_nest(f"{LOAD_IN_NEST} affine.store %x, %b[%j + %i * 8] : FLAT"),
        COPY,
    ),
    "column-major sum": (
        create_nest(f"{LOAD_IN_NEST} affine.store %x, %b[%i + %j * 8] : FLAT"),
        TRANSPOSE,
    ),
    "row by row": (create_nest(f"{LOAD_IN_NEST} memref.store %x, %b[%j] : FLAT"), COPY),
    "flattening map": (
        create_payload("linalg.yield %in : f32", "i floordiv 8, i mod 8", f"%m : {SQUARE}"),
        COPY,
    ),
    "transposing map": (
        create_payload("linalg.yield %in : f32", "i mod 8, i floordiv 8", f"%m : {SQUARE}"),
        TRANSPOSE,
    ),
    "reversing map": (create_payload("linalg.yield %in : f32", "63 - i"), SHUFFLE),
    "store in a payload": (
        create_payload(f"memref.store %in, %t[%c0, %i] : {SQUARE} linalg.yield %out : f32"),
        COPY,
    ),
    "second counter": (
        f"""%end = scf.for %i = %c0 to %c64 step %c1 iter_args(%k = %n) -> index {{
          %x = memref.load %a[%i] : FLAT {STORE_AT_K}
          %next = arith.addi %k, %c1 : index scf.yield %next : index
        }}""",
        SHUFFLE,
    ),
    "pipelined": (
        """%last = scf.for %i = %c0 to %c64 step %c1 iter_args(%x = %pad) -> f32 {
          memref.store %x, %b[%i] : FLAT
          %next = memref.load %a[%i] : FLAT scf.yield %next : f32
        }""",
        SHUFFLE,
    ),
    "repeated call": (create_loop(CALL), SHUFFLE),
    "single call": (CALL.replace("%i", "%n"), NOTHING),
    "fill": (
        "%x = memref.load %a[%n] : FLAT" + create_loop("memref.store %x, %b[%i] : FLAT"),
        NOTHING,
    ),
    "store to the loaded address": (
        create_loop("%x = memref.load %a[%i] : FLAT memref.store %x, %a[%i] : FLAT"),
        NOTHING,
    ),
    "atomic assignment": (create_loop(ATOMIC.replace("KIND", "assign")), COPY),
    "atomic addition": (create_loop(ATOMIC.replace("KIND", "addf")), NOTHING),
    "vector element": (
        f"""%from = vector.type_cast %a : FLAT to memref<{VECTOR}>
        %to = vector.type_cast %b : FLAT to memref<{VECTOR}>
        %v = memref.load %from[] : memref<{VECTOR}> memref.store %v, %to[] : memref<{VECTOR}>""",
        COPY,
    ),
    "vector slice": (
        f"""%v = vector.transfer_read %m[%c0, %c0], %pad : {SQUARE}, vector<2x64xf32>
        %w = vector.extract %v[1] : {VECTOR} from vector<2x64xf32> {STORE_VECTOR}""",
        COPY,
    ),
    "vector shuffle": (
        f"""{LOAD_VECTOR} %w = vector.shuffle %v, %v {list(range(63, -1, -1))}
        : {VECTOR}, {VECTOR} {STORE_VECTOR}""",
        SHUFFLE,
    ),
    "vector gather": (f"%k = vector.step : vector<64xindex> {GATHER}", SHUFFLE),
    "vector lookup": (GATHER.replace("%k", "%lanes"), NOTHING),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_spelling_has_its_code_and_its_bytes(name):
    check_movement(*PROGRAMS[name])


@pytest.mark.parametrize(
    "step",
    [
        "arith.addi %k, %k : index",
        "affine.apply affine_map<(i) -> (i floordiv 2 + i floordiv 3)>(%k)",
        "affine.apply affine_map<()[s] -> (s * s)>()[%k]",
    ],
)
def test_a_long_subscript_is_analyzed_within_a_budget(step):
    doublings = " ".join(f"%k{n + 1} = {step.replace('%k', f'%k{n}')}" for n in range(2000))
    body = f"%k0 = arith.subi %c63, %i : index {doublings} %x = memref.load %a[%k2000] : FLAT"
    text = create_function(create_loop(f"{body} memref.store %x, %b[%k2000] : FLAT"))
    assert bufferize_text(text).report["summary"]["bytes_moved"] == 256
