"""The verifiers that all structured linalg ops share."""

from ir.core import types
from ir.core.affine import AffineMap
from ir.core.constraints import SINGLE
from ir.core.operation import Operation, OpOperand
from ir.core.types import DYNAMIC, ShapedType
from ir.core.verifier import require, require_types


def get_operand_shape(use: OpOperand) -> tuple[int, ...]:
    """Return the shape of `use`, which is empty for a scalar or a vector."""
    type = use.value.type
    return type.shape if isinstance(type, ShapedType) and type.kind != types.VECTOR_KIND else ()


def map_loops_to_operand_dims(maps: tuple[AffineMap, ...]) -> dict[int, tuple[int, int]]:
    """Map each loop to the first (operand, dimension) pair that it indexes directly in `maps`."""
    sources: dict[int, tuple[int, int]] = {}
    for operand, map in enumerate(maps):
        for dim, loop in enumerate(map.result_dims):
            if loop >= 0 and loop not in sources:
                sources[loop] = (operand, dim)
    return sources


def verify_operand_counts(op: Operation, inputs: int, inits: int) -> None:
    actual = op.get_group_sizes()
    if actual != [inputs, inits]:
        expected = f"{inputs} inputs and {inits} outputs"
        raise op.create_error(f"expects {expected}, but has {actual[0]} and {actual[1]}")


def verify_destinations(op: Operation) -> None:
    """Verify that `op` has only memref operands, or only tensors and one result per init."""
    for index, size in enumerate(op.get_group_sizes()):
        group = op.definition.operands[index]
        if group.constraint.arity == SINGLE and size != 1:
            raise op.create_error(f"expects one operand in `{group.name}`, but has {size}")
    kinds = 0
    for use in op.op_operands:
        kinds |= use.value.type.kind
    unranked = kinds & (types.UNRANKED_TENSOR_KIND | types.UNRANKED_MEMREF_KIND)
    require(not unranked, op, "expects ranked operands")
    mixed = kinds & types.TENSOR_KINDS and kinds & types.MEMREF_KINDS
    require(not mixed, op, "expected to have pure tensor or buffer semantics")
    tensors = [use.value.type for use in op.inits if use.value.type.is_tensor]
    require_types(op, op.results, tensors, "result")


def verify_maps(op: Operation, maps: tuple[AffineMap, ...], loop_count: int) -> None:
    if len(maps) != len(op.op_operands):
        raise op.create_error(
            f"expects {len(op.op_operands)} indexing maps, one per operand, but has {len(maps)}"
        )
    shapes = [get_operand_shape(use) for use in op.op_operands]
    for index, map in enumerate(maps):
        if map.symbol_count:
            raise op.create_error(f"unexpected symbols in indexing_map #{index}")
        if map.dim_count != loop_count:
            raise op.create_error(
                f"expected indexing_map #{index} to have {loop_count} dims, one per loop"
            )
        if len(map.results) != len(shapes[index]):
            raise op.create_error(
                f"expected operand rank ({len(shapes[index])}) to match the result rank of "
                f"indexing_map #{index} ({len(map.results)})"
            )
    sources = map_loops_to_operand_dims(maps)
    require(
        len(sources) == loop_count, op, "has a loop whose range cannot be inferred from any operand"
    )
    ranges = [shapes[sources[loop][0]][sources[loop][1]] for loop in range(loop_count)]
    if DYNAMIC not in ranges:
        for index, map in enumerate(maps):
            if not _has_exact_extent(map, ranges, shapes[index]):
                _verify_extent(op, index, map, ranges)


def _has_exact_extent(map: AffineMap, ranges: list[int], shape: tuple[int, ...]) -> bool:
    """Return whether each result of `map` is a loop whose range is the size in `shape`."""
    for dim, loop in enumerate(map.result_dims):
        if loop < 0 or ranges[loop] != shape[dim]:
            return False
    return True


def verify_equal_sizes(op: Operation, maps: tuple[AffineMap, ...]) -> None:
    """Verify that all operands have identical sizes for each loop: `?` does not match `4`."""
    sizes: dict[int, int] = {}
    for use in op.op_operands:
        for dim, size in enumerate(get_operand_shape(use)):
            expected = sizes.setdefault(maps[use.index].result_dims[dim], size)
            if size != expected:
                raise op.create_error(
                    f"expects dimension #{dim} of operand #{use.index} to be "
                    f"{types.format_size(expected)}, but found {types.format_size(size)}"
                )


def _verify_extent(op: Operation, index: int, map: AffineMap, ranges: list[int]) -> None:
    try:
        start_indices, end_indices = (
            map.evaluate([0] * map.dim_count),
            map.evaluate([size - 1 for size in ranges]),
        )
    except ZeroDivisionError:
        raise op.create_error(f"divides by zero in indexing_map #{index}") from None
    for dim, size in enumerate(get_operand_shape(op.op_operands[index])):
        if size == DYNAMIC or size == 0:
            continue
        if min(start_indices[dim], end_indices[dim]) < 0:
            raise op.create_error(f"has a negative subscript #{dim} in indexing_map #{index}")
        required_size, is_exact = (
            max(start_indices[dim], end_indices[dim]) + 1,
            map.result_dims[dim] >= 0,
        )
        if required_size > size or (is_exact and required_size != size):
            bound = "" if is_exact else "greater than or equal to "
            raise op.create_error(
                f"inferred input/output operand #{index} has shape's dimension #{dim} "
                f"to be {bound}{required_size}, but found {size}"
            )
