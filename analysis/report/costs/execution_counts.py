"""Computes how often each block executes in one call of its function."""

from typing import Final, final

from analysis.report.costs.cost_model import ONCE, Cost, create_maximum, create_unknown
from analysis.report.costs.polynomials import Polynomial, create_constant
from analysis.report.costs.sizes import SizeAnalysis
from ir.analysis import trip_count
from ir.analysis.loop_counters import (
    Cycle,
    LoopCounter,
    OffsetValue,
    find_cycles,
    find_while_counter,
)
from ir.core import traits
from ir.core.affine import CEILDIV
from ir.core.diagnostics import Source
from ir.core.opaque import defines_symbol, get_opaque_symbol_name
from ir.core.operation import Block, Operation, Region, Value
from ir.core.slices import OpFoldResult
from ir.core.types import ShapedType
from ir.dialects import linalg, tensor

# The traits of an op whose regions execute at most once. Any other region may repeat.
_AT_MOST_ONCE: Final[int] = (
    traits.EXECUTES_ONCE
    | traits.EXCLUSIVE_REGIONS
    | traits.RESTRICTED_BODY
    | traits.TERMINATOR
    | traits.SYMBOL_TABLE
)


def is_callable(op: Operation) -> bool:
    """Return whether the body of `op` executes only when `op` is called."""
    if op.definition.function is not None:
        return True
    if "function_type" in op.attrs and "sym_name" in op.attrs:
        return True
    return op.definition.has_any_trait(traits.UNREGISTERED) and bool(get_opaque_symbol_name(op))


def may_run_concurrently(op: Operation) -> bool:
    """Return whether several executions of a region of `op` may be in progress at once."""
    if linalg.is_structured(op):
        return len(linalg.get_reduction_dims(op)) < linalg.get_loop_count(op)
    loop = op.definition.loop
    return op.definition.has_any_trait(traits.UNREGISTERED) if loop is None else loop.is_parallel


@final
class ExecutionCounts:
    """Upper bounds on execution counts: every conditional branch counts as taken."""

    def __init__(self, source: Source, sizes: SizeAnalysis, while_counts: dict[int, int]) -> None:
        """`while_counts` is the result of `count_while_iterations` on the tensor program."""
        self._source = source
        self._while_counts = while_counts
        self._sizes = sizes
        self._block_counts: dict[Block, Cost] = {}
        self._cycles: dict[Region, list[Cycle]] = {}
        self._cycle_counts: dict[Region, dict[Block, Cost]] = {}
        # Among the loops evaluated so far, those whose trip count has no exact formula.
        self.uncounted_loops: set[Operation] = set()

    def create_uncached(self, sizes: SizeAnalysis) -> ExecutionCounts:
        """Return an instance that has evaluated no loop yet."""
        counts = ExecutionCounts(self._source, sizes, self._while_counts)
        counts._cycles = self._cycles
        return counts

    def get_block_count(self, block: Block) -> Cost:
        """Return how often `block` executes in one call of its function."""
        if block.owner.definition.function is not None and len(block.parent_region.blocks) == 1:
            return ONCE
        count = self._block_counts.get(block)
        if count is None:
            owner, count = block.owner, self.get_cycle_count(block)
            if owner.block is not None and not is_callable(owner):
                count = count.multiply(self.get_region_count(block.parent_region))
                count = count.multiply(self.get_block_count(owner.block))
            if count.coefficient == 1 and not count.dynamic_factors:
                count = ONCE
            self._block_counts[block] = count
        return count

    def get_cycle_count(self, block: Block) -> Cost:
        """Return how often `block` executes per execution of its region, due to CFG cycles."""
        region = block.parent_region
        if len(region.blocks) == 1:
            return ONCE
        if region not in self._cycle_counts:
            if region not in self._cycles:
                self._cycles[region] = find_cycles(region)
            counts = self._cycle_counts[region] = {}
            for cycle in self._cycles[region]:
                self._count_cycle(cycle, counts)
        return self._cycle_counts[region].get(block, ONCE)

    def _count_cycle(self, cycle: Cycle, counts: dict[Block, Cost]) -> None:
        """Multiply the `counts` of the blocks of `cycle` by its trip count."""
        header, counter = cycle.blocks[0], cycle.counter
        outer_count = counts.get(header, ONCE)
        iterations = None if counter is None else self._evaluate_counter(counter, cycle.blocks)
        count = self._to_count(iterations, header.terminator).multiply(outer_count)
        for block in cycle.blocks:
            counts[block] = count
        if iterations is not None:
            count = self._count_exit_tests(iterations, header.terminator)
            for block in cycle.exit_test_blocks:
                counts[block] = count.multiply(outer_count)

    def get_region_count(self, region: Region) -> Cost:
        """Return how often `region` runs each time its owner does."""
        op = region.owner
        if not _is_while_loop(op):
            return self.get_trip_count(op)
        static_count = self._while_counts.get(op.source_offset)
        if static_count is not None:
            iterations: Polynomial | None = create_constant(static_count)
        else:
            counter, blocks = (
                find_while_counter(op),
                [loop_region.blocks[0] for loop_region in op.regions],
            )
            iterations = None if counter is None else self._evaluate_counter(counter, blocks)
        if iterations is not None and region is op.regions[0]:
            return self._count_exit_tests(iterations, op)
        return self._to_count(iterations, op)

    def _count_exit_tests(self, iterations: Polynomial, loop: Operation) -> Cost:
        """Return how often `loop` tests its condition: once more than `iterations`, never 0."""
        count = self._to_count(iterations.add(create_constant(1)), loop)
        if count.get_estimate():
            return count
        if not count.dynamic_factors:
            return ONCE
        return create_maximum(f"max({count.format_formula()}, 1)", [count, ONCE])

    def _evaluate_counter(self, counter: LoopCounter, blocks: list[Block]) -> Polynomial | None:
        """Return how often the condition holds in the loop that consists of `blocks`."""
        start, bound = self._evaluate_offset(counter.start), self._evaluate_offset(counter.bound)
        first, last = start.get_constant(), bound.get_constant()
        if first is not None and last is not None:
            count = counter.count_iterations(first, last)
            return None if count is None else create_constant(count)
        base, relation = counter.bound.base, counter.relation
        if last is None and base is not None and base.parent_block in blocks:
            return None  # The bound may change between iterations.
        if relation != "ne" and relation[0] != ("l" if counter.step > 0 else "g"):
            return None
        if first is not None:
            start = create_constant(
                trip_count.interpret_bits(first, counter.bits, counter.is_unsigned)
            )
        if last is not None:
            bound = create_constant(
                trip_count.interpret_bits(last, counter.bound_bits, counter.is_unsigned)
            )
        distance = bound.add(start, -1) if counter.step > 0 else start.add(bound, -1)
        constant = distance.get_constant() or 0
        if constant < 0 and (relation == "ne" or counter.is_unsigned):
            return None  # The counter or the bound wraps around.
        if relation == "ne" and constant % counter.step:
            return None  # The counter skips the bound.
        distance = distance.add(create_constant(int(relation in ("le", "ge"))))
        return self._sizes.divide(CEILDIV, distance, create_constant(abs(counter.step)))

    def _evaluate_offset(self, value: OffsetValue) -> Polynomial:
        offset = create_constant(value.offset)
        return (
            offset if value.base is None else self._sizes.evaluate_integer(value.base).add(offset)
        )

    def _to_count(self, iterations: Polynomial | None, loop: Operation) -> Cost:
        """Return `iterations` as a cost. A factor without a name is named after `loop`."""
        if iterations is None:
            return self._create_unknown(loop)
        count = iterations.to_cost()
        if not count.is_exact:
            self.uncounted_loops.add(loop)
        if count.dynamic_factors != ("?",):
            return count
        unknowns = (self._format_factor(loop),)
        return Cost(count.coefficient, unknowns, count.factor_estimate, count.growth)

    def get_trip_count(self, op: Operation) -> Cost:
        """Return how often a region of `op` runs, at most, each time `op` does."""
        definition = op.definition
        if _is_while_loop(op):
            return self.get_region_count(op.regions[0])
        if linalg.is_structured(op):
            return get_iteration_count(op, self._sizes) or self._create_unknown(op)
        if definition is tensor.GENERATE or definition is tensor.PAD:
            return self._count_generated_elements(op)
        if definition.loop is None:
            is_single_execution = definition.has_any_trait(_AT_MOST_ONCE) or defines_symbol(op)
            return ONCE if is_single_execution else self._create_unknown(op)
        static_counts = trip_count.get_static_trip_counts(op)
        if static_counts is None:
            return self._create_unknown(op)
        total = ONCE
        for dim, count in enumerate(static_counts):
            total = total.multiply(
                self._count_iterations(op, dim) if count is None else Cost(count)
            )
        return total

    def get_concurrent_count(self, op: Operation, is_retained: bool) -> Cost:
        """Return how many executions of a region of the parallel `op` may hold memory at once.

        With `is_retained`, an execution still holds some after its end.
        """
        if is_retained or not linalg.is_structured(op):
            return self.get_trip_count(op)
        count = get_iteration_count(op, self._sizes, linalg.get_reduction_dims(op))
        return count or self._create_unknown(op)

    def _count_generated_elements(self, op: Operation) -> Cost:
        """Return the number of elements that the body of `op` computes.

        For a `tensor.pad` with a dynamic size, return the size of the result, an upper bound.
        """
        count = ONCE
        for dim in range(op.result.shaped_type.rank):
            count = count.multiply(self._sizes.get_common_size([(op.result, dim)]))
        if op.definition is tensor.PAD and not count.dynamic_factors:
            source_type = op.op_operands[0].value.shaped_type
            if source_type.is_static:
                return Cost(max(count.coefficient - source_type.get_element_count(), 0))
        return count

    def _count_iterations(self, loop: Operation, dim: int) -> Cost:
        bounds = trip_count.get_loop_bounds(loop)
        if bounds is None:
            lower = self._evaluate_affine_bound(loop, "lower", dim)
            upper = self._evaluate_affine_bound(loop, "upper", dim)
            step = create_constant(trip_count.get_affine_steps(loop)[dim])
        else:
            is_unsigned = "unsignedCmp" in loop.attrs
            lower = self._evaluate_bound(bounds[dim][0], is_unsigned)
            upper = self._evaluate_bound(bounds[dim][1], is_unsigned)
            step = self._evaluate_bound(bounds[dim][2], is_unsigned)
            is_wrapped = is_unsigned and (upper.add(lower, -1).get_constant() or 0) < 0
            if is_wrapped and upper.get_constant() is None:
                return self._create_unknown(loop)
        return self._to_count(self._sizes.divide(CEILDIV, upper.add(lower, -1), step), loop)

    def _evaluate_bound(self, bound: OpFoldResult, is_unsigned: bool) -> Polynomial:
        polynomial = self._sizes.evaluate_integer(bound)
        constant = polynomial.get_constant()
        if constant is None or not isinstance(bound, Value):
            return polynomial
        return create_constant(
            trip_count.interpret_bits(constant, bound.type.bit_width, is_unsigned)
        )

    def _evaluate_affine_bound(self, loop: Operation, side: str, dim: int) -> Polynomial:
        sizes = self._sizes
        groups, values, dim_count = trip_count.get_affine_bounds(loop, side)
        operands = [sizes.evaluate_integer(value) for value in values]
        bounds = [sizes.evaluate_affine(expr, operands, dim_count) for expr in groups[dim]]
        return sizes.compute_min_or_max("max" if side == "lower" else "min", bounds)

    def _create_unknown(self, op: Operation) -> Cost:
        self.uncounted_loops.add(op)
        return create_unknown(self._format_factor(op), self._sizes.assumed)

    def _format_factor(self, op: Operation) -> str:
        return f"trips(line {self._source.get_line_and_column(op.source_offset)[0]})"


def _is_while_loop(op: Operation) -> bool:
    loop = op.definition.loop
    return loop is not None and not loop.is_counted


def get_loop_dimensions(op: Operation) -> list[list[tuple[Value, int]]]:
    """Return, for each loop of the structured op `op`, the operand dimensions that it spans."""
    dimensions: list[list[tuple[Value, int]]] = [[] for _ in range(linalg.get_loop_count(op))]
    maps = linalg.get_indexing_maps(op)
    for use in op.op_operands:
        for dim, loop in enumerate(maps[use.index].result_dims):
            if loop >= 0 and isinstance(use.value.type, ShapedType):
                dimensions[loop].append((use.value, dim))
    return dimensions


def get_iteration_count(
    op: Operation, sizes: SizeAnalysis, excluded_loops: tuple[int, ...] = ()
) -> Cost | None:
    """Return the size of the iteration space of the linalg `op`, or None if unknown."""
    count = ONCE
    for loop, dimensions in enumerate(get_loop_dimensions(op)):
        if loop in excluded_loops:
            continue
        if not dimensions:
            return None
        count = count.multiply(sizes.get_common_size(dimensions))
    return count
