"""A copy counts under every spelling, with the size that MLIR allocates for its elements."""

import pytest
from helpers.report import bufferize_text, check_report

M = "memref<4x8xf32>"
T = "tensor<4x8xf32>"
SAME, SWAPPED = "(i, j) -> (i, j)", "(i, j) -> (j, i)"


def create_function(body, source=M, target=M):
    return f"""\
func.func @f(%a: {source}, %b: {target}, %n: index, %pad: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  {body}
  return
}}"""


def create_generic(source_map, target_map, source=M, target=M, payload="linalg.yield %x : f32"):
    body = f"""linalg.generic {{
    indexing_maps = [affine_map<{source_map}>, affine_map<{target_map}>],
    iterator_types = ["parallel", "parallel"]}} ins(%a : {source}) outs(%b : {target}) {{
  ^bb0(%x: f32, %y: f32):
    {payload}
  }}"""
    return create_function(body, source, target)


def create_named(name, attribute, source, target):
    body = f"linalg.{name} ins(%a : {source}) outs(%b : {target}) {attribute}"
    return create_function(body, source, target)


def create_scalar_loop(load_indices, square=M):
    body = f"""scf.for %i = %c0 to %c4 step %c1 {{ scf.for %j = %c0 to %c8 step %c1 {{
    %x = memref.load %a[{load_indices}] : {square}
    memref.store %x, %b[%i, %j] : {M}
  }} }}"""
    return create_function(body, square)


def create_transfer(attributes="", between="", stored="%v"):
    return create_function(f"""\
  %v = vector.transfer_read %a[%c0, %c0], %pad {attributes} : {M}, vector<4x4xf32>
  {between}
  vector.transfer_write {stored}, %b[%c0, %c0] : vector<4x4xf32>, {M}""")


def create_realloc(source, result, size=""):
    return create_function(f"%r = memref.realloc %a{size} : {source} to {result}", source)


def create_selection(op, second="%a"):
    return create_function(f"linalg.{op} ins(%a, {second} : {M}, {M}) outs(%b : {M})")


def create_pointer_loop(source_index):
    return f"""func.func @f(%a: !llvm.ptr, %b: !llvm.ptr, %n: i64) {{
      affine.for %iv = 0 to 32 {{
        %i = arith.index_cast %iv : index to i64
        %p = llvm.getelementptr %a[{source_index}] : (!llvm.ptr, i64) -> !llvm.ptr, f32
        %q = llvm.getelementptr %b[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
        %x = llvm.load %p : !llvm.ptr -> f32
        llvm.store %x, %q : f32, !llvm.ptr
      }}
      return
    }}"""


COPIES = {
    "reversed unit dimension": (
        create_generic("(i, j) -> (0 - i, j)", SAME, "memref<1x8xf32>", "memref<1x8xf32>"),
        32,
    ),
    "max": (create_selection("max"), 128),
    "elementwise": (create_selection("elementwise kind=#linalg.elementwise_kind<min_signed>"), 128),
    "map of one input twice": (create_selection("map { arith.maximumf }"), 128),
    "pointer loop": (create_pointer_loop("%i"), 128),
    "vector through pointers": (
        create_function(
            """%v = llvm.load %a : !llvm.ptr -> vector<32xf32>
            llvm.store %v, %b : vector<32xf32>, !llvm.ptr""",
            "!llvm.ptr",
            "!llvm.ptr",
        ),
        128,
    ),
    "memref.copy": (create_function(f"memref.copy %a, %b : {M} to {M}"), 128),
    "linalg.copy": (create_named("copy", "", M, M), 128),
    "generic": (create_generic(SAME, SAME), 128),
    "generic with interchanged loops": (create_generic(SWAPPED, SWAPPED), 128),
    "generic with a dead op": (
        create_generic(SAME, SAME, payload="%d = arith.addf %x, %y : f32\nlinalg.yield %x : f32"),
        128,
    ),
    "generic of a window": (create_generic("(i, j) -> (i + 2, j)", SAME, "memref<9x8xf32>"), 128),
    "generic that drops a unit dimension": (
        create_generic("(i, j) -> (i, 0, j)", SAME, "memref<4x1x8xf32>"),
        128,
    ),
    "map": (
        create_named("map", "(%x: f32, %y: f32) { linalg.yield %x : f32 }", M, M),
        128,
    ),
    "identity transpose": (create_named("transpose", "permutation = [0, 1]", M, M), 128),
    "transpose of a unit dimension": (
        create_named("transpose", "permutation = [1, 0]", "memref<1x8xf32>", "memref<8x1xf32>"),
        32,
    ),
    "identity broadcast": (create_named("broadcast", "dimensions = []", M, M), 128),
    "broadcast to a unit dimension": (
        create_named("broadcast", "dimensions = [0]", M, "memref<1x4x8xf32>"),
        128,
    ),
    "rank 0": (create_named("copy", "", "memref<f32>", "memref<f32>"), 4),
    "size from the target": (create_named("copy", "", "memref<?x?xf32>", M), 128),
    "clone": (create_function(f"%c = bufferization.clone %a : {M} to {M}"), 128),
    "realloc": (create_realloc("memref<8xf32>", "memref<64xf32>"), 32),
    "realloc to a dynamic size": (create_realloc("memref<8xf32>", "memref<?xf32>", "(%n)"), 32),
    "dma": (
        create_function(f"""%tag = memref.alloc() : memref<1xi32>
  memref.dma_start %a[%c0, %c0], %b[%c0, %c0], %c8, %tag[%c0] : {M}, {M}, memref<1xi32>"""),
        32,
    ),
    "affine dma": (
        create_function(f"""%tag = memref.alloc() : memref<1xi32>
  %tile = memref.alloc() : memref<8xf32, 1>
  affine.dma_start %a[%n, 0], %tile[0], %tag[0], %c8 : {M}, memref<8xf32, 1>, memref<1xi32>"""),
        32,
    ),
    "gpu.memcpy": (create_function(f'"gpu.memcpy"(%b, %a) : ({M}, {M}) -> ()'), 128),
    "loop of scalars": (create_scalar_loop("%i, %j"), 128),
    "loop with a subtracted offset": (
        create_function(f"""scf.for %j = %c1 to %c8 step %c1 {{
    %k = arith.subi %j, %c1 : index
    %x = memref.load %a[%c0, %k] : {M}
    memref.store %x, %b[%c0, %j] : {M}
  }}"""),
        28,
    ),
    "affine loop of scalars": (
        create_function(f"""affine.for %j = 0 to 7 {{
    %x = affine.load %a[0, %j + 1] : {M}
    affine.store %x, %b[3, %j] : {M}
  }}"""),
        28,
    ),
    "vector transfer": (create_transfer(), 64),
    "vector with a shape cast": (
        create_function(f"""%v = vector.load %a[%c0, %c0] : {M}, vector<8xf32>
  %w = vector.shape_cast %v : vector<8xf32> to vector<2x4xf32>
  vector.transfer_write %w, %b[%c0, %c0] : vector<2x4xf32>, {M}"""),
        32,
    ),
    "linalg.copy on tensors": (
        f"""func.func @f(%t: {T}) -> {T} {{
  %e = tensor.empty() : {T}
  %c = linalg.copy ins(%t : {T}) outs(%e : {T}) -> {T}
  return %c : {T}
}}""",
        128,
    ),
    "generate that extracts": (
        f"""func.func @f(%t: {T}) -> {T} {{
  %c = tensor.generate {{
  ^bb0(%i: index, %j: index):
    %x = tensor.extract %t[%i, %j] : {T}
    tensor.yield %x : f32
  }} : {T}
  return %c : {T}
}}""",
        128,
    ),
}
OTHERS = {
    "max of two inputs": create_selection("max", "%b"),
    "sum of one input twice": create_selection("elementwise kind=#linalg.elementwise_kind<add>"),
    "pointer loop that fills": create_pointer_loop("%n"),
    "conversion": create_named("copy", "", M, "memref<4x8xf64>"),
    "transpose": create_named("transpose", "permutation = [1, 0]", M, "memref<8x4xf32>"),
    "transposing generic": create_generic(SWAPPED, SAME, "memref<8x4xf32>"),
    "broadcast": create_named("broadcast", "dimensions = [0]", "memref<8xf32>", M),
    "generic that yields its output": create_generic(SAME, SAME, payload="linalg.yield %y : f32"),
    "generic that fills": create_generic(SAME, SAME, payload="linalg.yield %pad : f32"),
    "realloc that shrinks": create_realloc("memref<8xf32>", "memref<4xf32>"),
    "transposing loop": create_scalar_loop("%j, %i", "memref<8x4xf32>"),
    "broadcasting loop": create_scalar_loop("%c0, %j"),
    "transposing transfer": create_transfer(f"{{permutation_map = affine_map<{SWAPPED}>}}"),
    "vector arithmetic": create_transfer("", "%w = arith.negf %v : vector<4x4xf32>", "%w"),
}


@pytest.mark.parametrize("name", COPIES)
def test_each_spelling_is_one_copy(name):
    text, expected_bytes = COPIES[name]
    report = check_report(text)
    assert [(copy["code"], copy["bytes"]) for copy in report["copies"]] == [
        ("explicit-copy", expected_bytes)
    ]


@pytest.mark.parametrize("name", OTHERS)
def test_an_op_that_computes_or_reorders_is_no_copy(name):
    assert bufferize_text(OTHERS[name]).report["copies"] == []


@pytest.mark.parametrize(
    ("payload", "is_identity"),
    [
        ("%r = arith.bitcast %x : f32 to f32", True),
        ("%w = arith.bitcast %x : f32 to i32  %r = arith.bitcast %w : i32 to f32", True),
        ("%w = arith.extf %x : f32 to f64  %r = arith.truncf %w : f64 to f32", True),
        ("%w = arith.truncf %x : f32 to f16  %r = arith.extf %w : f16 to f32", False),
        ("%w = arith.negf %x : f32  %r = arith.negf %w : f32", True),
        ("%r = arith.negf %x : f32", False),
        ("%k = arith.constant 1.0 : f32  %r = arith.mulf %k, %x : f32", True),
        ("%k = arith.constant 1.0 : f32  %r = arith.divf %k, %x : f32", False),
        ("%k = arith.constant -0.0 : f32  %r = arith.addf %x, %k : f32", True),
        ("%k = arith.constant 0.0 : f32  %r = arith.addf %x, %k : f32", False),
        ("%r = arith.maximumf %x, %x : f32", True),
        ("%r = arith.maximumf %x, %y : f32", False),
        ("%k = arith.constant true  %r = arith.select %k, %x, %y : f32", True),
        ("%k = arith.constant false  %r = arith.select %k, %x, %y : f32", False),
    ],
)
def test_identity_ops_hide_no_data_movement(payload, is_identity):
    yielded = f"{payload}\nlinalg.yield %r : f32"
    loop = create_scalar_loop("%i, %j").replace(
        "memref.store %x", f"%y = arith.negf %pad : f32\n{payload}\nmemref.store %r"
    )
    for text in (create_generic(SAME, SAME, payload=yielded), loop):
        assert bufferize_text(text).report["summary"]["bytes_copied"] == 128 * is_identity
    transposing = create_generic(SWAPPED, SAME, "memref<8x4xf32>", payload=yielded)
    summary = bufferize_text(transposing).report["summary"]
    assert (summary["copies"], summary["bytes_moved"]) == (0, 128 * is_identity)


@pytest.mark.parametrize(
    ("name", "constant", "copy_count"),
    [("addi", 0, 1), ("muli", 1, 1), ("shli", 0, 1), ("andi", -1, 1), ("addi", 1, 0)],
)
def test_integer_identities_hide_no_copy(name, constant, copy_count):
    payload = f"""%k = arith.constant {constant} : f32
    %r = arith.{name} %x, %k : f32
    linalg.yield %r : f32"""
    text = create_generic(SAME, SAME, payload=payload).replace("f32", "i32")
    assert bufferize_text(text).report["summary"]["copies"] == copy_count


def test_a_generic_copies_each_output_that_is_an_input():
    maps = ", ".join([f"affine_map<{SAME}>"] * 4)
    text = create_function(f"""%c = memref.alloc() : {M}
  %d = memref.alloc() : {M}
  linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
      ins(%a : {M}) outs(%b, %c, %d : {M}, {M}, {M}) {{
  ^bb0(%x: f32, %y: f32, %z: f32, %w: f32):
    linalg.yield %x, %pad, %x : f32, f32, f32
  }}""")
    assert [copy["bytes"] for copy in check_report(text)["copies"]] == [128, 128]


def test_a_copy_that_stays_on_tensors_counts():
    report = bufferize_text(COPIES["linalg.copy on tensors"][0], dialect_filter="tensor").report
    assert [(copy["buffer_op"], copy["bytes"]) for copy in report["copies"]] == [
        ("linalg.copy", 128)
    ]


def test_a_clone_allocates_too():
    summary = bufferize_text(COPIES["clone"][0]).report["summary"]
    assert (summary["allocations"], summary["bytes_allocated"]) == (1, 128)


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ("i1", 1),
        ("i4", 1),
        ("i24", 4),
        ("i65", 16),
        ("i129", 32),
        ("f80", 16),
        ("complex<i24>", 8),
        ("vector<8xi1>", 1),
        ("vector<17xi1>", 4),
        ("vector<3xf32>", 16),
        ("vector<3x3xf32>", 48),
        ("vector<f32>", 4),
        ("memref<4x4xf32>", 56),
        ("!llvm.ptr", 8),
        ("!quant.uniform<i8:f32, 0.5>", 1),
        ("!quant.uniform<u16<1:999>:f32, 0.5:3>", 2),
        ("!quant.uniform<i4:f32:0, {0.5}>", 1),
        ("!quant.uniform<f8E4M3FN:f32, 0.5>", 1),
        ("!quant.any<i32>", 4),
        ("!quant.calibrated<f32<-1.0:1.0>>", 4),
        ("vector<[4]xf32>", "16 * vscale"),
        ("!my.record", "sizeof(!my.record)"),
    ],
)
def test_an_element_has_the_size_that_mlir_allocates(element, expected):
    type = f"memref<1x{element}>"
    text = create_function(f"memref.copy %a, %b : {type} to {type}", type, type)
    [copy] = bufferize_text(text).report["copies"]
    assert (copy["formula"] or copy["bytes"]) == expected
