"""Executes structured linalg ops, on tensors and on buffers.

`_LoopNest._run_scalar_loops` defines the semantics. The vectorized methods compute the same with
whole arrays, and apply only if no iteration can observe another's writes.
"""

import math
from collections.abc import Sequence

import numpy as np

from ir.core.affine import AffineMap
from ir.core.layouts import may_self_overlap
from ir.core.operation import Block, Operation, Value
from ir.dialects import linalg
from ir.dialects.linalg_checks import map_loops_to_operand_dims
from ir.interpreter.copying import create_strided_view
from ir.interpreter.elements import Data, is_native
from ir.interpreter.errors import CannotExecuteError, LockstepAbort, ProgramFault
from ir.interpreter.machine import Interpreter
from ir.interpreter.memory import Buffer
from ir.interpreter.ops import affine_maps
from ir.interpreter.ops.access import (
    ShapedValue,
    check_bounds,
    gather_elements,
    get_element_array,
    write_elements,
)
from ir.interpreter.ops.payloads import is_lanewise
from ir.interpreter.ops.reductions import MULTIPLY_OP_BY_ADD_OP, Combiner, can_combine, can_contract
from ir.interpreter.values import Array, Shape, create_index, format_shape, get_coordinate_grid

_MAX_LANES = 1 << 24  # The maximum number of reduction terms that are materialized at once.
_SETUP_STEPS = 40
_SELECTING_OPS = {
    f"arith.{name}"
    for name in "maximumf minimumf maxnumf minnumf maxsi minsi maxui minui andi ori select".split()
}


def run_structured(interpreter: Interpreter, op: Operation, *operands: ShapedValue) -> list[Array]:
    interpreter.consume_steps(_SETUP_STEPS)
    outer = interpreter.loop_indices
    results = _LoopNest(interpreter, op, operands).run()
    interpreter.loop_indices = outer
    return results


def map_to_iteration_space(array: Array, map: AffineMap, ranges: Shape) -> Array:
    """Index `array` by `map`, giving one axis per loop of `ranges`, of size 1 if `map`
    ignores it.
    """
    if map.is_projected_permutation():
        dims = map.result_dims
        order = sorted(range(len(dims)), key=dims.__getitem__)
        axes = (*[slice(None) if loop in dims else None for loop in range(map.dim_count)], ...)
        return array.rearrange(np.asarray).transpose(order).select_slice(axes)
    if not all(affine_maps.is_linear(result) for result in map.results):
        return gather_elements(
            array, affine_maps.apply_map(map, get_coordinate_grid(ranges)), len(ranges)
        )
    origin = map.evaluate([0] * map.dim_count)
    steps = [
        [end - start for start, end in zip(origin, map.evaluate(unit), strict=True)]
        for unit in np.eye(map.dim_count, dtype=int).tolist()
    ]
    for choose in (min, max):
        extents = [
            [choose(n * (size - 1), 0) for n in step]
            for step, size in zip(steps, ranges, strict=True)
        ]
        check_bounds(array.shape, [sum(column) for column in zip(origin, *extents, strict=True)])
    shape = [size if any(step) else 1 for step, size in zip(steps, ranges, strict=True)]

    def create_view(data: Data) -> Data:
        origin_view = data[(..., *[slice(start, None) for start in origin])]
        outer, inner = (
            origin_view.strides[: array.batch_rank],
            origin_view.strides[array.batch_rank :],
        )
        strides = [sum(n * s for n, s in zip(step, inner, strict=True)) for step in steps]
        return create_strided_view(origin_view, [*array.batch_shape, *shape], [*outer, *strides])

    return array.rearrange(create_view)


def compute_loop_ranges(maps: tuple[AffineMap, ...], shapes: Sequence[Shape]) -> Shape:
    sources = map_loops_to_operand_dims(maps)
    ranges = tuple(shapes[operand][dim] for _, (operand, dim) in sorted(sources.items()))
    for map, shape in zip(maps, shapes, strict=True):
        for loop, size in zip(map.result_dims, shape, strict=True):
            if loop >= 0 and size != ranges[loop]:
                raise ProgramFault(
                    f"has operands that give loop {loop} the sizes {ranges[loop]} and {size}"
                )
    return ranges


class _LoopNest:
    def __init__(
        self, interpreter: Interpreter, op: Operation, operands: Sequence[ShapedValue]
    ) -> None:
        self.interpreter = interpreter
        self.op = op
        self.operands = operands
        if op not in interpreter.payloads:
            interpreter.payloads[op] = linalg.get_payload(op)
        self.body: Block = interpreter.payloads[op]
        self.maps = linalg.get_indexing_maps(op)
        self.is_indexed = [
            use.value.type.is_tensor or use.value.type.is_buffer for use in op.op_operands
        ]
        pairs = zip(operands, self.is_indexed, strict=True)
        self.ranges = compute_loop_ranges(
            self.maps, [shaped_operand.shape if has else () for shaped_operand, has in pairs]
        )
        self.outputs = [use.index for use in op.inits]
        # The loops that revisit an element of some output.
        self.reduction_loops = [
            loop
            for loop, size in enumerate(self.ranges)
            if size > 1 and any(loop not in self.maps[n].result_dims for n in self.outputs)
        ]
        self.arrays = [self._get_operand_array(n, operand) for n, operand in enumerate(operands)]

    def _get_operand_array(self, operand_index: int, operand: ShapedValue) -> Array:
        interpreter = self.interpreter
        if operand_index not in self.outputs:
            return get_element_array(operand)
        if isinstance(operand, Buffer) and interpreter.batch is None:
            return operand.get_elements(is_write=True)
        return interpreter.broadcast_to_batch(get_element_array(operand)).copy_mutable()

    def _record_copies(self) -> None:
        """Count each output that receives another operand's elements unchanged and in order."""
        for output, use in zip(self.outputs, self.body.terminator.op_operands, strict=True):
            operand_index = self._find_yielded_operand(use.value)
            if operand_index is None:
                continue
            if operand_index == output or not self.is_indexed[operand_index]:
                continue
            order = self._get_loop_order(output)
            is_onto = sorted(set(order)) == self._get_non_unit_loops()
            is_ordered = order == self._get_loop_order(operand_index) and all(
                self._is_reversed(output, loop) == self._is_reversed(operand_index, loop)
                for loop in order
            )
            if is_onto and is_ordered:
                source, target = self.operands[operand_index], self.operands[output]
                is_self_copy = (
                    isinstance(source, Buffer)
                    and isinstance(target, Buffer)
                    and source.is_same_view(target)
                )
                type = self.op.op_operands[output].value.shaped_type
                self.interpreter.record_copy(self.op, self.ranges, type, is_self_copy)

    def _find_yielded_operand(self, value: Value) -> int | None:
        """Return the index of the operand whose element `value` is, or is selected from."""
        op = value.defining_op
        choices = op.operands[-2:] if op is not None and op.name in _SELECTING_OPS else [value]
        if any(choice.block is not self.body for choice in choices):
            return None
        elements = {(self.op.operands[each.index], self.maps[each.index]) for each in choices}
        return choices[0].index if len(elements) == 1 else None

    def _is_reversed(self, operand_index: int, loop: int) -> bool:
        """Return whether a subscript of operand `operand_index` decreases as `loop` advances."""
        point = [np.array([0, int(each == loop)]) for each in range(len(self.ranges))]
        subscripts = affine_maps.apply_map(self.maps[operand_index], point)
        return any(np.ndim(each) and each[1] < each[0] for each in subscripts)

    def _get_non_unit_loops(self) -> list[int]:
        """Return the loops to which no operand type gives the static size 1."""
        unit_loops = {
            loop
            for use, map in zip(self.op.op_operands, self.maps, strict=True)
            if self.is_indexed[use.index]
            for loop, size in zip(map.result_dims, use.value.shaped_type.shape, strict=True)
            if size == 1
        }
        return [loop for loop in range(len(self.ranges)) if loop not in unit_loops]

    def _get_loop_order(self, operand_index: int) -> list[int]:
        """Return the non-unit loops in the indexing map of operand `operand_index`, outermost
        first.
        """
        loops, results = self._get_non_unit_loops(), self.maps[operand_index].results
        return [
            loop
            for result in results
            for loop in sorted(result.collect_positions())
            if loop in loops
        ]

    def run(self) -> list[Array]:
        self._record_copies()
        if self.interpreter.batch is not None:
            self._run_in_lockstep()
        elif 0 not in self.ranges:
            if self._is_independent():
                self._run_vectorized()
            else:
                self._run_scalar_loops()
            for operand_index in self.outputs:
                if self.arrays[operand_index].writers is not None:
                    self._record_writer(operand_index)
        self.interpreter.release_block_values(self.body)
        return [self.arrays[n].drop_empty_mask() for n in self.outputs[: len(self.op.results)]]

    def _run_in_lockstep(self) -> None:
        """Compute on copies of the output buffers, then write each copy back in full."""
        interpreter = self.interpreter
        used = [interpreter.values.get(use.value) for op in self.body.ops for use in op.op_operands]
        if any(map(_is_batched, used)) or 0 in self.ranges or not self._is_independent():
            raise LockstepAbort("cannot run on whole arrays")
        self._run_vectorized()
        for operand_index in self.outputs:
            target, dims = self.operands[operand_index], self.maps[operand_index].result_dims
            if isinstance(target, Buffer):
                reached = math.prod(self.ranges[loop] for loop in set(dims) if loop >= 0)
                if reached != math.prod(target.shape):
                    raise LockstepAbort("writes a part of its output")
                write_elements(interpreter, self.op, target, ..., self.arrays[operand_index])

    def _record_writer(self, operand_index: int) -> None:
        """Record the op as the writer of the elements that it accesses in operand
        `operand_index`.
        """
        map, writers = self.maps[operand_index], self.arrays[operand_index].writers
        is_whole = map.is_projected_permutation()
        selection = (
            ... if is_whole else tuple(affine_maps.apply_map(map, get_coordinate_grid(self.ranges)))
        )
        writers[selection] = self.interpreter.heap.get_writer_id(self.op)

    def _is_independent(self) -> bool:
        if not is_lanewise(self.body):
            return False
        loaded = [
            self.interpreter.values.get(op.op_operands[0].value)
            for op in self.body.ops
            if op.name.endswith(".load")
        ]
        for output in self.outputs:
            map, target = self.maps[output], self.operands[output]
            if any(result.has_dims and result.operands for result in map.results):
                return False
            if not isinstance(target, Buffer):
                continue
            if may_self_overlap(target.shape, target.strides):
                return False
            if any(
                isinstance(loaded_value, Buffer) and loaded_value.overlaps(target)
                for loaded_value in loaded
            ):
                return False
            if any(
                self._has_interference(n, output) for n in range(len(self.operands)) if n != output
            ):
                return False
        return True

    def _has_interference(self, operand_index: int, output: int) -> bool:
        other, target = self.operands[operand_index], self.operands[output]
        if not (
            isinstance(other, Buffer) and isinstance(target, Buffer) and other.overlaps(target)
        ):
            return False
        if operand_index not in self.outputs and not self.body.arguments[operand_index].has_uses:
            return False
        is_same_access = (
            other.is_same_view(target) and self.maps[operand_index] is self.maps[output]
        )
        return not is_same_access or len(self.reduction_loops) > 0

    def _run_scalar_loops(self) -> None:
        interpreter, steps = self.interpreter, math.prod(self.ranges) * len(self.body.ops)
        if interpreter.steps + steps > interpreter.max_steps:
            raise CannotExecuteError(
                f"must run its {format_shape(self.ranges)} iterations one by one, "
                f"which takes the run over its limit of {interpreter.max_steps} steps"
            )
        for point in np.ndindex(self.ranges):
            interpreter.loop_indices = [create_index(n) for n in point]
            subscripts = [affine_maps.apply_map(map, point) for map in self.maps]
            arguments = [
                gather_elements(array, subscript) if is_indexed else array
                for array, subscript, is_indexed in zip(
                    self.arrays, subscripts, self.is_indexed, strict=True
                )
            ]
            for operand_index, value in zip(
                self.outputs, interpreter.run_block(self.body, arguments), strict=True
            ):
                self.arrays[operand_index].assign(tuple(subscripts[operand_index]), value)

    def _run_vectorized(self) -> None:
        views = [
            map_to_iteration_space(
                array if n in self.outputs else array.drop_empty_mask(), map, self.ranges
            )
            for n, (array, map) in enumerate(zip(self.arrays, self.maps, strict=True))
        ]
        combiner_op = self._find_combiner_op() if self.reduction_loops else None
        if combiner_op is None or not self._try_vectorized_reduction(combiner_op, views):
            self._run_by_slices(views)

    def _run_by_slices(self, views: list[Array]) -> None:
        """Iterate over the reduction loops in order, vectorizing all other loops."""
        interpreter, coordinates = (
            self.interpreter,
            [Array(array) for array in get_coordinate_grid(self.ranges)],
        )
        interpreter.consume_element_steps(math.prod(self.ranges) * len(self.body.ops))
        for point in np.ndindex(*[self.ranges[loop] for loop in self.reduction_loops]):
            fixed = dict(zip(self.reduction_loops, point, strict=True))
            interpreter.loop_indices = [_slice_at_indices(array, fixed) for array in coordinates]
            slices = [_slice_at_indices(view, fixed) for view in views]
            arguments = [
                array.drop_empty_mask() if argument.has_uses else array
                for array, argument in zip(slices, self.body.arguments, strict=True)
            ]
            values = interpreter.run_block(self.body, arguments)
            if len(values) > 1:  # One result may alias an output that another overwrites.
                values = [value.rearrange(np.array) for value in values]
            for operand_index, value in zip(self.outputs, values, strict=True):
                slices[operand_index].assign(..., value)

    def _find_combiner_op(self) -> Operation | None:
        """Return the op that combines a term with the only output, if that is the output's only
        use.
        """
        use = self.body.arguments[-1].single_use
        if len(self.outputs) != 1 or use is None or not can_combine(use.owner):
            return None
        return use.owner if _is_only_user(use.owner.result, self.body.terminator) else None

    def _try_vectorized_reduction(self, combiner_op: Operation, views: list[Array]) -> bool:
        """Materialize all terms and reduce them with `combiner_op`.

        Return False if they are too many.
        """
        interpreter, total, output = self.interpreter, self.body.arguments[-1], views[-1]
        term = next(operand for operand in combiner_op.operands if operand is not total)
        product = _match_product(term, combiner_op)
        ops = [op for op in self.body.ops[:-1] if op is not combiner_op and op is not product]
        lanes = math.prod(self.ranges) if product is None else self._compute_max_lanes(ops, views)
        if lanes > max(_MAX_LANES, *[math.prod(array.shape) for array in self.arrays]):
            return False
        interpreter.check_batch_capacity(lanes)
        term_count = math.prod(self.ranges)
        is_rounded = product is not None and not is_native(term.type)
        interpreter.consume_element_steps(
            lanes * (len(ops) + 1) + (term_count if is_rounded else term_count // 64)
        )
        interpreter.loop_indices = [
            Array(coordinate) for coordinate in get_coordinate_grid(self.ranges)
        ]
        interpreter.run_block(self.body, views, skipped_ops=(combiner_op, product))
        combiner, start = Combiner(combiner_op.name, total.type), output.drop_empty_mask()
        if product is None:
            result = combiner.fold(
                start,
                interpreter.values[term].broadcast_to_shape(self.ranges),
                self.reduction_loops,
            )
        else:
            left, right = [interpreter.values[factor] for factor in product.operands]
            result = combiner.contract(start, left, right, self.ranges, self.reduction_loops)
        output.assign(..., result)
        return True

    def _compute_max_lanes(self, ops: list[Operation], views: list[Array]) -> int:
        """Return the element count of the largest array that the payload `ops` create
        from `views`.
        """
        shapes = {arg: view.shape for arg, view in zip(self.body.arguments, views, strict=True)}
        largest = 1
        for op in ops:
            sources = [shapes.get(operand, ()) for operand in op.operands]
            if op.definition is linalg.INDEX:
                sources = [get_coordinate_grid(self.ranges)[op.get_int_attr("dim")].shape]
            shape = np.broadcast_shapes(*sources)
            shapes.update(dict.fromkeys(op.results, shape))
            largest = max(largest, math.prod(shape))
        return largest


def _match_product(term: Value, combiner_op: Operation) -> Operation | None:
    """Return the multiplication that defines `term`, if it forms a contraction with
    `combiner_op`.
    """
    op = term.defining_op
    if (
        op is None
        or op.block is not combiner_op.block
        or op.name != MULTIPLY_OP_BY_ADD_OP.get(combiner_op.name)
        or "roundingmode" in op.attrs
    ):
        return None
    return op if _is_only_user(term, combiner_op) and can_contract(term.type) else None


def _is_only_user(value: Value, user: Operation) -> bool:
    use = value.single_use
    return use is not None and use.owner is user


def _slice_at_indices(view: Array, fixed: dict[int, int]) -> Array:
    if not fixed:
        return view
    selection = tuple(
        slice(fixed[loop], fixed[loop] + 1) if loop in fixed and size > 1 else slice(None)
        for loop, size in enumerate(view.shape)
    )
    return view.select_slice(selection)


def _is_batched(value: ShapedValue | None) -> bool:
    if isinstance(value, Buffer):
        return value.is_in_lockstep
    return isinstance(value, Array) and value.batch_rank > 0
