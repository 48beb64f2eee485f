"""Verifies that the operands of affine ops are valid dimensions and symbols."""

from typing import Final, final

from ir.core import traits, types
from ir.core.affine import AffineMap, IntegerSet
from ir.core.interfaces import Speculatability
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation, OpOperand, Value, walk_pre_order
from ir.core.slices import get_mixed_values
from ir.dialects import arith, memref
from ir.dialects.affine_syntax import get_map_attr, get_parallel_operands
from ir.dialects.arith import get_constant_int

# A value of a higher class is also valid wherever a lower class is required.
NOT_AFFINE: Final = 0
DIMENSION: Final = 1
SYMBOL: Final = 2

# An unregistered op may be an affine scope, or pure, so the classification assumes it is.
_SCOPE_TRAITS: Final = traits.ISOLATED | traits.UNREGISTERED
_DIMENSION_OPS: Final = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
# MLIR 22 takes the other divisions of `arith` for pure whatever the divisor, and none of `index`.
_UNSAFE_DIVISORS: Final[dict[OpDefinition, tuple[int, ...]]] = {
    arith.DIVUI: (0,),
    arith.CEILDIVUI: (0,),
    arith.DIVSI: (0, -1),
    arith.CEILDIVSI: (0, -1),
}


@final
class AffineValueClassifier:
    """A cache of MLIR's `isValidDim` and `isValidSymbol`. Modifying the IR invalidates it."""

    def __init__(self) -> None:
        self._classes: dict[Value, int] = {}

    def classify(self, value: Value) -> int:
        """Return `SYMBOL`, `DIMENSION` or `NOT_AFFINE`."""
        classes = self._classes
        stack = [(value, False)]
        while stack:
            current, has_operand_classes = stack.pop()
            if has_operand_classes:
                limit, operands = _get_class_limit(current)
                lowest = min([limit, *[classes[operand] for operand in operands]])
                is_invalid = lowest == DIMENSION and operands and not _preserves_dimensions(current)
                classes[current] = NOT_AFFINE if is_invalid else lowest
            elif current not in classes:
                classes[current] = NOT_AFFINE  # Ends a cycle in a graph region.
                stack.append((current, True))
                stack += [(operand, False) for operand in _get_class_limit(current)[1]]
        return classes[value]


def _is_top_level(value: Value) -> bool:
    return value.parent_block.owner.definition.has_any_trait(_SCOPE_TRAITS)


def _preserves_dimensions(value: Value) -> bool:
    """Return whether `value` is a valid dimension if the operands of its op are."""
    return value.owner.name in _DIMENSION_OPS


def _get_class_limit(value: Value) -> tuple[int, list[Value]]:
    """Return an upper bound on the class of `value`, and the values whose classes also bound it."""
    if value.type is not types.INDEX:
        return NOT_AFFINE, []
    definition = value.owner.definition
    if _is_top_level(value) or definition.has_any_trait(traits.UNREGISTERED):
        return SYMBOL, []
    op = value.defining_op
    if op is None:
        loop = definition.loop
        is_induction_var = (
            loop is not None and loop.has_affine_bounds and (loop.is_parallel or value.index == 0)
        )
        return (DIMENSION if is_induction_var else NOT_AFFINE), []
    if definition.has_any_trait(traits.DIM_LIKE):
        return _get_size_class_limit(
            op.op_operands[0].value, get_constant_int(op.op_operands[1].value)
        )
    is_pure = definition.has_any_trait(traits.PURE | traits.NESTED_EFFECTS)
    if not is_pure or any(_is_impure(nested_op) for nested_op in walk_pre_order(op)):
        return NOT_AFFINE, []
    return SYMBOL, op.operands


def _is_impure(op: Operation) -> bool:
    """Return whether MLIR's `isPure` is known to be false for `op`, apart from its nested ops."""
    definition = op.definition
    if definition.speculatability is Speculatability.IF_DIVISOR_SAFE:
        if definition.dialect != "arith":
            return True
        divisor = op.op_operands[1].value
        if definition not in _UNSAFE_DIVISORS or isinstance(divisor.type, types.ShapedType):
            return False
        constant = get_constant_int(divisor)
        return constant is None or constant in _UNSAFE_DIVISORS[definition]
    if definition.has_any_trait(traits.UNREGISTERED):
        return False
    loop = definition.loop
    if loop is not None and loop.has_iter_args and loop.get_bounds is not None:
        return get_constant_int(loop.get_bounds(op)[0][2]) != 1
    if definition.has_any_trait(traits.EXECUTES_ONCE) or (loop is not None and not loop.is_counted):
        return True
    return definition.effects != 0 and any(
        value.type.is_buffer for value in op.operands + op.results
    )


def _get_size_class_limit(source: Value, dim: int | None) -> tuple[int, list[Value]]:
    if _is_top_level(source):
        return SYMBOL, []
    while cast := source.get_defining_op(memref.CAST):
        if not cast.op_operands[0].value.memref_type.has_rank:
            break
        source = cast.op_operands[0].value
    op, shape = source.defining_op, source.shaped_type.shape
    if op is None or dim is None or not 0 <= dim < len(shape):
        return NOT_AFFINE, []
    if op.definition not in (memref.ALLOC, memref.VIEW, memref.SUBVIEW):
        return NOT_AFFINE, []
    size = get_mixed_values(shape, op.get_operands("sizes"))[dim]
    return SYMBOL, [size] if isinstance(size, Value) else []


def _get_map_operands(op: Operation) -> list[tuple[AffineMap | IntegerSet, list[Value]]]:
    """Return each map or set of `op` that restricts its operands, with those operands."""
    definition, sides = op.definition, ("lower", "upper")
    if op.name == "affine.for":
        return [(get_map_attr(op, f"{side}BoundMap"), op.get_operands(side)) for side in sides]
    if op.name == "affine.parallel":
        return [
            (get_map_attr(op, f"{side}BoundsMap"), get_parallel_operands(op, side))
            for side in sides
        ]
    if isinstance(condition := op.attrs.get("condition"), IntegerSet):
        return [(condition, op.operands)]
    return [(get_map_attr(op), op.get_operands("indices"))] if "memref" in definition.groups else []


def find_dimensions_used_as_symbols(
    op: Operation, classifier: AffineValueClassifier
) -> list[OpOperand]:
    """Return the operands of the `affine.apply` `op` that make it invalid."""
    symbols = op.op_operands[get_map_attr(op).dim_count :]
    return [use for use in symbols if classifier.classify(use.value) == DIMENSION]


def _may_have_unknown_scope(op: Operation) -> bool:
    parent = op.parent
    while parent is not None and not parent.definition.has_any_trait(_SCOPE_TRAITS):
        parent = parent.parent
    return parent is None or parent.definition.has_any_trait(traits.UNREGISTERED)


def verify_operands(ops: list[Operation]) -> None:
    """Check the dimension and symbol operands of `ops`, which are otherwise valid."""
    classifier = AffineValueClassifier()
    for op in ops:
        message = ""
        if op.name == "affine.apply" and find_dimensions_used_as_symbols(op, classifier):
            message = "dimensional operand cannot be used as a symbol"
        for map_or_set, operands in _get_map_operands(op):
            for index, operand in enumerate(operands):
                is_dimension = index < map_or_set.dim_count
                if classifier.classify(operand) < (DIMENSION if is_dimension else SYMBOL):
                    role = "dimension id" if is_dimension else "symbol"
                    message = f"operand cannot be used as a {role}"
        if message and not _may_have_unknown_scope(op):
            raise op.create_error(message)
