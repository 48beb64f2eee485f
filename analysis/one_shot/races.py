"""Finds the `scf.forall` ops in which a thread accesses what another thread inserts.

A race is reported only with a witness: two threads whose slices intersect for sample arguments.
"""

from typing import Final, final

from analysis.interface.bufferizable_op_interface import PARALLEL
from analysis.interface.copy_causes import MiscompileWarning, create_operand_label
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.accessed_subsets import AccessedSubsetAnalysis
from analysis.one_shot.alias_info import OperandInfo, TensorInfo
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from ir.analysis.linear_expressions import LinearExprAnalysis, get_sole_coefficient
from ir.analysis.slice_bounds import HyperrectangularSlice
from ir.core.operation import Operation, Value
from ir.core.slices import OpFoldResult, Slice
from ir.dialects import linalg, scf

# The first and the last index in each dimension.
_Intervals = list[tuple[int, int]]

_SAMPLE_ARGUMENT: Final = 4  # The value of each index argument and dynamic size of the function.
_SAMPLED_ITERATIONS: Final = 8  # From each end of each dimension.
_MAX_ACCESSES: Final = 8  # The limit on reads, and on insertions, per shared output.


def add_race_warnings(
    state: OneShotAnalysisState, warnings: list[MiscompileWarning]
) -> list[MiscompileWarning]:
    """Return `warnings` with one warning added for each loop that has a race.

    Such a loop has no defined result, so the other warnings inside it are dropped.
    """
    races: dict[Operation, MiscompileWarning] = {}
    for unit in state.units:
        if any(op.definition is scf.FORALL for op in unit.region_ops):
            races.update(_find_races(state, unit))
    for loop in races:
        warnings = [
            other
            for other in warnings
            if not loop.source_offset <= other.label.position < loop.source_end_offset
        ]
    return warnings + list(races.values())


def _find_races(
    state: OneShotAnalysisState, unit: AnalysisUnit
) -> dict[Operation, MiscompileWarning]:
    races: dict[Operation, MiscompileWarning] = {}
    subsets = AccessedSubsetAnalysis(state.linear_exprs, state.tensor_infos)
    reads: dict[TensorInfo, list[tuple[OperandInfo, HyperrectangularSlice]]] = {}
    writes: list[OperandInfo] = []
    write_counts: dict[TensorInfo, int] = {}  # By shared output.
    other_accesses: list[OperandInfo] = []
    for access in unit.operands:
        loop = access.scope.parallel_region
        if loop is None or loop.owner.definition is not scf.FORALL:
            continue
        is_combined = access.scope.owner is loop.block.terminator
        if is_combined and access.writes:
            writes.append(access)
            write_counts[access.tensor] = write_counts.get(access.tensor, 0) + 1
        elif is_combined or access.scope is loop:
            other_accesses.append(access)
    for access in other_accesses:
        definitions = access.tensor.definitions
        if any(tensor in write_counts for tensor in definitions) and _reads_every_element(access):
            accessed = subsets.get_accessed_subset(access, False)
            base = state.tensor_infos[accessed.base]
            if base.scope is access.scope.parallel_region and base in definitions:
                reads.setdefault(base, []).append((access, accessed.box))
    insertions: dict[TensorInfo, list[tuple[OperandInfo, HyperrectangularSlice]]] = {}
    for access in writes:
        output, subset = access.tensor, access.model.get_inserted_subset(access.op)
        is_only_access = write_counts[output] == 1 and output not in reads
        if subset is None or (is_only_access and _is_tile(subset, output, state.linear_exprs)):
            continue
        inserted = subsets.get_nested_subset(output, subset)
        if inserted is not None:
            insertions.setdefault(output, []).append((access, inserted.box))
    for output, written in insertions.items():
        if output.scope.execution_flags & PARALLEL and output.scope.owner not in races:
            search = _WitnessSearch(state, output.scope.owner, unit.op)
            racing_access = search.find_racing_access(
                reads.get(output, []), written[:_MAX_ACCESSES]
            )
            if racing_access is not None:
                races[output.scope.owner] = MiscompileWarning(
                    WarningCode.DATA_RACE, create_operand_label("read", racing_access.use)
                )
    return races


def _is_tile(subset: Slice, output: TensorInfo, linear_exprs: LinearExprAnalysis) -> bool:
    """Return whether the threads of the loop that has `output` provably select disjoint `subset`s.

    This holds if each induction variable moves one offset by at least the corresponding size.
    """
    loop = output.scope.owner
    if loop.definition is not scf.FORALL or output.value.defining_op is not None:
        return False
    steps = loop.get_int_array("staticStep")
    for variable in loop.body.arguments[: len(steps)]:
        step = steps[variable.index]
        for dim, offset in enumerate(subset.offsets):
            size, stride = subset.sizes[dim], subset.strides[dim]
            if isinstance(offset, Value) and isinstance(size, int) and stride == 1 and step > 0:
                factor = get_sole_coefficient(linear_exprs.get_expr(offset), variable)
                if factor != 0 and abs(factor) * step >= size:
                    break
        else:
            return False
    return True


def _reads_every_element(access: OperandInfo) -> bool:
    """Return whether `access` reads every element of its `get_accessed_subset`."""
    op, model = access.op, access.model
    if not access.reads or not model.is_known:
        return False
    if linalg.is_structured(op):
        return linalg.get_indexing_maps(op)[access.use.index].is_projected_permutation()
    inserted = model.get_subset_insertion_operands(op)
    if inserted is not None:
        return access.use is inserted[0]
    is_masked = "mask" in op.definition.groups and op.get_optional_operand("mask") is not None
    return not is_masked and model.get_accessed_subset(access.use, False) is not None


@final
class _WitnessSearch:
    """Evaluates slices for sample threads of `loop`, to find two threads that intersect."""

    def __init__(self, state: OneShotAnalysisState, loop: Operation, function: Operation) -> None:
        self._linear_exprs = state.linear_exprs
        self._loop = loop
        is_function = function.definition.function is not None
        self._arguments = function.body if is_function else None
        self._bounds = [self._get_iteration_range(bounds) for bounds in scf.get_forall_bounds(loop)]

    def find_racing_access(
        self,
        reads: list[tuple[OperandInfo, HyperrectangularSlice]],
        insertions: list[tuple[OperandInfo, HyperrectangularSlice]],
    ) -> OperandInfo | None:
        """Return one of `reads` or `insertions` that intersects another thread's insertion."""
        inserted = [box for _, box in insertions]
        external_reads = [
            read for read in reads if not any(read[1].is_subset_of(box) for box in inserted)
        ]
        threads = self._sample_threads(_SAMPLED_ITERATIONS if external_reads else 1)
        written = [self._evaluate_boxes(box, threads) for box in inserted]
        candidates = [
            (access, self._evaluate_boxes(box, threads))
            for access, box in external_reads[:_MAX_ACCESSES]
        ]
        candidates += [(insertions[index][0], boxes) for index, boxes in enumerate(written)]
        for access, accessed in candidates:
            if any(_intersect_across_threads(accessed, other) for other in written):
                return access
        return None

    def _bind_arguments(self, variables: list[Value], bindings: dict[Value, int]) -> None:
        for variable in variables:
            if variable.block is not None and variable.block is self._arguments:
                bindings[variable] = _SAMPLE_ARGUMENT

    def _evaluate_bound(self, bound: OpFoldResult) -> int | None:
        if isinstance(bound, int):
            return bound
        expr = self._linear_exprs.get_expr(bound)
        bindings: dict[Value, int] = {}
        self._bind_arguments(self._linear_exprs.get_variables(expr), bindings)
        return self._linear_exprs.evaluate_expr(expr, bindings)

    def _get_iteration_range(
        self, bounds: tuple[OpFoldResult, OpFoldResult, OpFoldResult]
    ) -> tuple[int, int, int]:
        """Return the lower bound, step and trip count for `bounds`. An unknown trip count is 0."""
        lower, upper = self._evaluate_bound(bounds[0]), self._evaluate_bound(bounds[1])
        step = self._evaluate_bound(bounds[2])
        if lower is None or upper is None or step is None or step < 1:
            return 0, 1, 0
        return lower, step, -((lower - upper) // step)

    def _sample_threads(self, count: int) -> list[list[int]]:
        """Return the first thread, and `count` more from each end of each dimension."""
        if any(iteration_count < 1 for _, _, iteration_count in self._bounds):
            return []
        first = [lower for lower, _, _ in self._bounds]
        threads = [first]
        for dim, (lower, step, total) in enumerate(self._bounds):
            iterations = {*range(1, min(count + 1, total)), *range(max(total - count, 1), total)}
            threads += [[*first[:dim], lower + n * step, *first[dim + 1 :]] for n in iterations]
        return threads

    def _evaluate_boxes(
        self, box: HyperrectangularSlice, threads: list[list[int]]
    ) -> list[_Intervals | None]:
        bindings: dict[Value, int] = {}
        constants = [self._evaluate_interval(box, dim, bindings) for dim in range(len(box.starts))]
        for dim, end_expr in enumerate(box.ends):
            if constants[dim] is None:
                self._bind_arguments(self._linear_exprs.get_variables(box.starts[dim]), bindings)
                if end_expr is not None:
                    self._bind_arguments(self._linear_exprs.get_variables(end_expr), bindings)
        induction_variables = self._loop.body.arguments
        boxes: list[_Intervals | None] = []
        for thread in threads:
            for dim, index in enumerate(thread):
                bindings[induction_variables[dim]] = index
            boxes.append(self._evaluate_box(box, constants, bindings))
        return boxes

    def _evaluate_box(
        self,
        box: HyperrectangularSlice,
        constants: list[tuple[int, int] | None],
        bindings: dict[Value, int],
    ) -> _Intervals | None:
        """Return a subset of `box` under `bindings`, or None if `box` may be empty.

        `constants` has the interval of each dimension that depends on no variable.
        """
        intervals: _Intervals = []
        for dim in range(len(constants)):
            interval = constants[dim]
            if interval is None:
                interval = self._evaluate_interval(box, dim, bindings)
            if interval is None:
                return None
            intervals.append(interval)
        return intervals

    def _evaluate_interval(
        self, box: HyperrectangularSlice, dim: int, bindings: dict[Value, int]
    ) -> tuple[int, int] | None:
        start = self._linear_exprs.evaluate_expr(box.starts[dim], bindings)
        if start is None:
            return None
        end_expr = box.ends[dim]
        if end_expr is None:  # All of a dynamic dimension.
            end: int | None = _SAMPLE_ARGUMENT
        else:
            end = self._linear_exprs.evaluate_expr(end_expr, bindings)
        if end is None or end <= start:
            return None
        return start, end - 1 if box.steps[dim] == 1 else start


def _intersect_across_threads(
    accessed: list[_Intervals | None], written: list[_Intervals | None]
) -> bool:
    for thread, left in enumerate(accessed):
        for other_thread, right in enumerate(written):
            if thread != other_thread and left is not None and right is not None:
                if _intersect(left, right):
                    return True
    return False


def _intersect(left: _Intervals, right: _Intervals) -> bool:
    for dim, (first, last) in enumerate(left):
        other_first, other_last = right[dim]
        if first > other_last or other_first > last:
            return False
    return True
