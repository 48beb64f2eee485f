"""The verifier agrees with mlir-opt, and detects invalid IR that only a pass can produce."""

import itertools
import random

import pytest
from generators.focused.op_mutations import (
    collect_ops,
    compare_verdicts,
    get_mlir_errors,
    get_our_error,
)
from generators.focused.text_mutations import EXAMPLES
from helpers.support import needs_mlir, parse_ir

from analysis.driver.pipeline import run_bufferization
from analysis.driver.request import CompileRequest
from ir.core import layouts
from ir.core.builder import create_builder_before
from ir.core.diagnostics import IRError, Source
from ir.core.slices import Slice
from ir.core.types import F32, get_memref_type, get_strided_layout_attr
from ir.core.verifier import accepts_operands, verify_transformed
from ir.dialects import memref
from ir.syntax.printer import print_program


def create_function(body):
    return f"""func.func @f(%n: index, %x: f32, %v: vector<4xf32>, %four: memref<4xf32>,
        %any: memref<?xf32>, %none: memref<0xf32>, %matrix: memref<4x4xf32>,
        %rows: memref<?x4xf32>, %strided: memref<4xf32, strided<[2]>>, %t: tensor<?x0xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return
    }}"""


def create_symbol_use(definition):
    return f"""affine.for %i = 0 to 4 {{
      %minus_one = arith.constant -1 : index
      %s = {definition}
      %a = affine.load %any[symbol(%s)] : memref<?xf32>
    }}"""


def create_complex_op(name):
    return f"""%z = memref.alloc() : memref<4x4xcomplex<f32>>
      linalg.{name} ins(%matrix, %matrix : memref<4x4xf32>, memref<4x4xf32>)
        outs(%z : memref<4x4xcomplex<f32>>)"""


def create_branch(body):
    return f"""affine.if affine_set<() : (0 == 0)>() -> index {{
      {body}
      affine.yield %n : index
    }} else {{ affine.yield %n : index }}"""


MANUAL = "{bufferization.manual_deallocation}"
MATMUL_MAPS = ", ".join(f"affine_map<(m, n, k) -> ({dims})>" for dims in ("m, k", "k, n", "m, n"))
IMPURE_SYMBOLS = [
    "arith.divui %n, %n : index",
    "arith.ceildivui %n, %c0 : index",
    "arith.divsi %n, %minus_one : index",
    "index.remu %n, %c1",
    "scf.execute_region -> index { scf.yield %n : index }",
    "scf.for %j = %c0 to %n step %n iter_args(%k = %n) -> index { scf.yield %k : index }",
    create_branch("%e = memref.load %any[%n] : memref<?xf32>"),
    create_branch("%q = arith.divsi %n, %n : index"),
]
PURE_SYMBOLS = [
    "arith.divui %n, %minus_one : index",
    "arith.divsi %n, %c1 : index",
    "arith.remsi %n, %n : index",
    "scf.for %j = %c0 to %n step %c1 iter_args(%k = %n) -> index { scf.yield %k : index }",
    create_branch("%q = arith.divsi %n, %c1 : index"),
]
INVALID = {
    **dict.fromkeys(map(create_symbol_use, IMPURE_SYMBOLS), "as a symbol"),
    create_complex_op("matmul"): "in a contraction",
    create_complex_op(f"contract indexing_maps = [{MATMUL_MAPS}]"): "in a contraction",
    "scf.index_switch %n case 1 {} default {}": "must have a block",
    "scf.index_switch %n case 1 { %a = arith.constant 1 : index } default {}": "to end with",
    "%a = arith.negf %x {bufferization.writable = true} : f32": "cannot have the attribute",
    f"%a = arith.negf %x {MANUAL} : f32": "neither allocates nor frees",
    f"%a = bufferization.alloc_tensor() {MANUAL} : tensor<f32>": "neither allocates nor frees",
    "builtin.module { llvm.func @g(i32 {bufferization.access = 1}) }": "to be one of",
    "builtin.module { ml_program.func private @g(i32 {bufferization.x}) }": "unknown argument",
    "linalg.map { math.exp } ins(%four : memref<4xf32>) outs(%any : memref<?xf32>)": "to be 4",
    "linalg.transpose ins(%rows : memref<?x4xf32>) outs(%matrix : memref<4x4xf32>) "
    "permutation = [1, 0]": "but found 4",
    "linalg.broadcast ins(%any : memref<?xf32>) outs(%matrix : memref<4x4xf32>) "
    "dimensions = [0]": "but found 4",
    "linalg.reduce { arith.addf } ins(%rows : memref<?x4xf32>) outs(%four : memref<4xf32>) "
    "dimensions = [1]": "but found 4",
    "linalg.copy ins(%none : memref<0xf32>) outs(%four : memref<4xf32>)": "negative subscript",
    "%a = memref.alloc() {alignment = 3} : memref<4xf32>": "power of two",
    "%a = memref.reinterpret_cast %four to offset: [0], sizes: [-1], strides: [1] "
    ": memref<4xf32> to memref<?xf32>": "non-negative",
    "%a = memref.memory_space_cast %four : memref<4xf32> to memref<?xf32, 1>": "only change",
    "vector.store %v, %strided[%c0] : memref<4xf32, strided<[2]>>, vector<4xf32>": "unit stride",
    "%a = vector.load %four[%c0] : memref<4xf32>, vector<2x2xf32>": "lower rank",
    "%a = memref.alloc() : memref<1xf32> "
    "%b = memref.cast %a : memref<1xf32> to memref<1xf32, strided<[2]>>": "cast incompatible",
    "%a = memref.collapse_shape %any [] : memref<?xf32> into memref<f32>": "all sizes are 1",
    "%a = memref.transpose %four (i) -> (i) : memref<4xf32> to memref<4xf32>": "its strides",
    "scf.forall (%i) in (4) {} {mapping = [1]}": "device mapping",
    "%p = arith.constant true cf.cond_br %p weights([1, 2, 3]), ^a, ^a ^a:": "each successor",
    "scf.parallel (%i) = (%c0) to (%n) step (%c0) {}": "must be positive",
    "scf.for %i = %c0 to %n step %c1 { %a = affine.load %four[%i] : memref<4xf32> }": "dimension",
    "affine.for %i = 0 to 4 { %a = affine.load %four[symbol(%i)] : memref<4xf32> }": "as a symbol",
    "affine.for %i = 0 to 4 { %a = affine.apply affine_map<()[s] -> (s)>()[%i] }": "as a symbol",
    "affine.for %i = 0 to 4 { %j = arith.addi %i, %n : index "
    "affine.for %k = 0 to %j {} }": "as a symbol",
    "%a = tensor.collapse_shape %t [[0, 1]] : tensor<?x0xf32> into tensor<0xf32>": "dynamic",
}
VALID = [
    *map(create_symbol_use, PURE_SYMBOLS),
    "scf.index_switch %n case 1 { scf.yield } default {}",
    f"%a = memref.alloca() {MANUAL} : memref<f32>",
    f"memref.dealloc %four {MANUAL} : memref<4xf32>",
    "linalg.copy ins(%four : memref<4xf32>) outs(%any : memref<?xf32>)",
    "linalg.copy ins(%four : memref<4xf32>) outs(%none : memref<0xf32>)",
    "%a = vector.load %strided[%c0] : memref<4xf32, strided<[2]>>, vector<1xf32>",
    "affine.for %i = 0 to 4 { %j = arith.addi %n, %n : index affine.for %k = 0 to %j {} }",
    "affine.for %i = 0 to 4 { %j = affine.apply affine_map<(d) -> (d)>(%i) "
    "%a = affine.load %four[%j] : memref<4xf32> }",
    "affine.for %i = 0 to 4 { %a = memref.alloc(%n) : memref<?xf32> "
    "%j = memref.dim %a, %c0 : memref<?xf32> affine.for %k = 0 to %j {} }",
    "scf.for %i = %c0 to %n step %c1 { %a = affine.apply affine_map<()[s] -> (s)>()[%i] }",
    "%a = memref.alloc(%n) : memref<?x0xf32> "
    "%b = memref.collapse_shape %a [[0, 1]] : memref<?x0xf32> into memref<?xf32>",
]


@pytest.mark.parametrize("body", INVALID)
def test_invalid_ops_are_rejected(body):
    assert INVALID[body] in (get_our_error(create_function(body)) or "")


@pytest.mark.parametrize("body", VALID)
def test_valid_ops_are_accepted(body):
    assert get_our_error(create_function(body)) is None


@needs_mlir
def test_mlir_agrees_on_the_valid_and_invalid_cases():
    errors = get_mlir_errors([create_function(body) for body in [*INVALID, *VALID]])
    assert [bool(error) for error in errors] == [True] * len(INVALID) + [False] * len(VALID)


@needs_mlir
@pytest.mark.parametrize(
    "dialect", ["affine", "arith", "bufferization", "linalg", "memref", "scf", "tensor", "vector"]
)
def test_mutants_that_mlir_rejects_are_rejected(dialect):
    ops_by_name = collect_ops([parse_ir(path.read_text()) for path in EXAMPLES])
    ops = [op for name, group in ops_by_name.items() if name.startswith(dialect) for op in group]
    verdicts = compare_verdicts(ops, random.Random(dialect), 500)
    assert [
        (text, expected) for text, actual, expected in verdicts if expected and not actual
    ] == []
    assert {bool(expected) for _, _, expected in verdicts} == {False, True}


def create_rank_reducing_subviews():
    """Yield a program for each subview that drops one of several dimensions of size 1."""
    for sizes in ([1, 1, 1], [1, 2, 1], [1, 1, 2]):
        for strides in itertools.product([1, 2, layouts.DYNAMIC], repeat=3):
            source = get_memref_type((2, 2, 2), F32, get_strided_layout_attr(strides, 0), None)
            shape = (1, max(sizes))
            result = layouts.infer_subview_type(source, (0,) * 3, tuple(sizes), (1,) * 3, shape)
            yield f"""func.func @f(%m: {source}) {{
              %view = memref.subview %m[0, 0, 0] {sizes} [1, 1, 1] : {source} to {result}
              return
            }}"""


@needs_mlir
def test_rank_reducing_subviews_are_verified_as_in_mlir():
    texts = list(create_rank_reducing_subviews())
    expected = [bool(error) for error in get_mlir_errors(texts)]
    assert [bool(get_our_error(text)) for text in texts] == expected
    assert 0 < sum(expected) < len(texts)


@needs_mlir
def test_ambiguous_dropped_dimensions_get_distinct_strides():
    repaired = []
    for text in filter(get_our_error, create_rank_reducing_subviews()):
        signature = text.partition("\n")[0]
        program = parse_ir(f"{signature} return }}")
        body = program.module.body.first.body
        bounds = Slice([0] * 3, [1, 2, 1], [1] * 3)
        op = bounds.create_op(
            create_builder_before(body.terminator), memref.SUBVIEW, body.arguments[:], []
        )
        op.add_result(
            layouts.infer_subview_type(op.operands[0].type, (0,) * 3, (1, 2, 1), (1,) * 3, (1, 2))
        )
        memref.disambiguate_dropped_dims(op)
        repaired.append(print_program(program))
    assert repaired
    assert get_mlir_errors(repaired) == list(map(get_our_error, repaired)) == [None] * len(repaired)


def test_accepts_operands_leaves_the_op_unchanged():
    copy = "memref.copy %any, %any : memref<?xf32> to memref<?xf32>"
    body = parse_ir(create_function(copy)).module.body.first.body
    op, (four, any_size, empty) = body.terminator.previous, body.arguments[3:6]
    source, target = op.op_operands
    assert accepts_operands(op, {source: four})
    assert not accepts_operands(op, {source: four, target: empty})
    assert op.operands == [any_size, any_size]


def test_verify_transformed_detects_corrupted_operands():
    def get_error(corrupt):
        text = create_function("%a = arith.addi %c0, %c1 : index")
        module = parse_ir(f"%outer = arith.constant 2 : index\n{text}").module
        corrupt(module.body.last.body.terminator.previous, module.body.first.result)
        with pytest.raises(IRError) as caught:
            verify_transformed(module)
        return caught.value.message

    assert "has been erased" in get_error(lambda op, _: op.previous.erase())
    assert "outside the isolated region" in get_error(
        lambda op, outer: op.op_operands[0].set(outer)
    )
    assert "0 operands in `rhs`" in get_error(lambda op, _: op.set_operands(op.operands[:1]))


def test_dropped_dimension_may_share_its_stride_with_a_non_unit_dimension():
    text = """func.func @f(%t: tensor<2x2x2x2xf32>) -> tensor<1x2xf32> {
      %slice = tensor.extract_slice %t[0, 0, 0, 0] [1, 2, 1, 1] [1, 0, 1, 2]
          : tensor<2x2x2x2xf32> to tensor<1x2xf32>
      return %slice : tensor<1x2xf32>
    }"""
    result = run_bufferization(CompileRequest(Source(text)), report=False).text
    assert "[1, 2, 1, 1] [1, 0, 0, 0]" in result
    assert get_our_error(result) is None


def test_retained_unit_dimension_gets_a_nonzero_stride():
    text = """func.func @f(%t: tensor<2x2x2x2xf32>) -> tensor<1x1x2xf32> {
      %slice = tensor.extract_slice %t[0, 0, 0, 0] [1, 1, 2, 1] [1, 0, 1, 1]
          : tensor<2x2x2x2xf32> to tensor<1x1x2xf32>
      return %slice : tensor<1x1x2xf32>
    }"""
    result = run_bufferization(CompileRequest(Source(text)), report=False).text
    assert "[1, 1, 2, 1] [1, 1, 1, 0]" in result
    assert get_our_error(result) is None
