"""Repairs ops that become invalid once folding reveals the definition of an operand."""

from ir.analysis.casts import get_ranked_cast_source
from ir.core import affine
from ir.core.attributes import Attributes, get_integer_attr
from ir.core.builder import create_builder_before
from ir.core.diagnostics import IRError
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.core.types import I32, INDEX
from ir.core.verifier import Verifier
from ir.dialects import arith, linalg, memref, scf
from ir.dialects.affine import APPLY
from ir.dialects.affine_scope import AffineValueClassifier, find_dimensions_used_as_symbols
from ir.dialects.affine_syntax import get_map_attr
from ir.transforms.size_arithmetic import create_index_op


def legalize_operands(root: Operation) -> None:
    """Make the ops under `root` valid again after index values were replaced by equal ones."""
    classifier = AffineValueClassifier()
    for op in walk_pre_order(root):
        if op.definition is scf.PARALLEL:
            # Running the loop with a non-positive step is undefined, so any valid step is correct.
            for use in scf.find_non_positive_steps(op):
                use.set(
                    arith.create_constant(create_builder_before(op), get_integer_attr(1, INDEX))
                )
        elif op.definition is APPLY:
            _promote_symbols_to_dimensions(op, classifier)


def _promote_symbols_to_dimensions(op: Operation, classifier: AffineValueClassifier) -> None:
    """Turn each symbol operand of the `affine.apply` `op` that is a dimension into a dimension."""
    promoted = find_dimensions_used_as_symbols(op, classifier)
    if not promoted:
        return
    map = get_map_attr(op)
    dims = op.op_operands[: map.dim_count] + promoted
    symbols = [use for use in op.op_operands[map.dim_count :] if use not in promoted]
    expressions = {use: affine.create_dim_expr(index) for index, use in enumerate(dims)}
    expressions |= {use: affine.create_symbol_expr(index) for index, use in enumerate(symbols)}
    replacements = [expressions[use] for use in op.op_operands]
    try:
        result = map.results[0].substitute(
            replacements[: map.dim_count], replacements[map.dim_count :]
        )
    except IRError:  # Such as a product of dimensions. The result of an `arith` op is no dimension.
        for use in promoted:
            use.set(create_index_op(create_builder_before(op), arith.ADDI, use.value, 0))
        return
    op.set_attr("map", affine.get_affine_map(len(dims), len(symbols), [result]))
    op.set_operands([use.value for use in dims + symbols])


def hide_contradicting_casts(root: Operation) -> None:
    """Prevent MLIR from folding casts whose sources have incompatible sizes into their user.

    Such a user is valid as long as it does not run. Any MLIR pass that folds moves casts into
    copies and most linalg ops without a check, but does not look through `assume_alignment`.
    """
    verifier = Verifier()
    for op in walk_pre_order(root):
        is_linalg = op.definition.dialect == "linalg" and not linalg.requires_equal_sizes(op)
        if not is_linalg and op.definition.copy is None:
            continue
        sources: dict[OpOperand, Value] = {}
        for use in op.op_operands:
            if (
                use.value.type.is_buffer
                and (source := get_ranked_cast_source(use.value)) is not None
            ):
                sources[use] = source
        if sources and not verifier.accepts_operands(op, sources):
            attrs: Attributes = {"alignment": get_integer_attr(1, I32)}
            for use in [use for use in sources if use.value.memref_type.has_rank]:
                cast = use.value
                use.set(
                    create_builder_before(op).create_value(
                        memref.ASSUME_ALIGNMENT, [cast], cast.type, attrs
                    )
                )
