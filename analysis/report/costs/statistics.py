"""Counts the copies and allocations of the final IR, so that the report agrees with the output."""

from typing import TYPE_CHECKING, Final, final

from analysis.bufferize.tensor_copy_insertion import build_copy_cause
from analysis.interface import copy_causes
from analysis.interface.context import PassContext
from analysis.interface.copy_causes import CopyCause, CopyCode
from analysis.one_shot.module_analysis import needs_copy_of_contents
from analysis.one_shot.state import OneShotAnalysisState
from analysis.report.costs.call_counts import CallCounts, CallNode, may_call
from analysis.report.costs.copy_ops import Copy, get_copies, may_copy
from analysis.report.costs.cost_model import Cost
from analysis.report.costs.memory_ops import get_allocated_size, get_allocated_values
from analysis.report.costs.moved_values import MovedValueAnalysis
from analysis.report.costs.rearrangements import Rearrangement, get_rearrangements
from analysis.report.function_names import FunctionNames
from analysis.report.messages import format_shape_and_element
from ir.analysis.loop_counters import count_while_iterations
from ir.analysis.side_effects import is_allocation_result
from ir.analysis.value_numbering import ValueNumbering, get_view_root
from ir.core import interfaces
from ir.core.op_definition import OpDefinition
from ir.core.operation import Block, Operation, Value
from ir.core.side_tables import SideTable
from ir.core.types import ShapedType, Type
from ir.dialects import memref
from ir.dialects.common.functions import get_enclosing_function

if TYPE_CHECKING:
    from analysis.report.schema import Totals


# Bit flags: the ways in which an op can affect the costs.
_COPIES: Final = 1
_ALLOCATES: Final = 2
_CALLS: Final = 4
_FREES: Final = 8
_DEFINES_FUNCTION: Final = 16


def count_tensor_loops(state: OneShotAnalysisState) -> dict[int, int]:
    """Return the trip counts of `scf.while` ops, before the rewrite bufferizes their counters."""
    return count_while_iterations([op for unit in state.units for op in unit.region_ops])


@final
class ExecutionSite:
    """The execution counts of one block: per call of its function, and for the whole program."""

    def __init__(self, op: Operation, counts: CallCounts) -> None:
        self.block: Block = op.parent_block
        self.caller: CallNode = counts.get_caller(op)
        self.function: Operation | None = get_enclosing_function(op)
        self.executions_per_call: Cost = counts.executions.get_block_count(op.parent_block)
        self.executions: Cost = self.executions_per_call.multiply(self.caller.call_count)


@final
class CostEntry:
    """A copy, or an allocation that a conflict forces without one."""

    def __init__(
        self, cause: CopyCause, op: Operation, site: ExecutionSite, type: Type, size: Cost
    ) -> None:
        self.cause = cause
        self.buffer_op: str = op.name
        self.site = site
        self.function: Operation | None = site.function
        self.type = type
        self.size = size
        self.cost: Cost = size.multiply(site.executions)
        self.weight: int = self.cost.get_estimate()
        self.is_copy = True
        self.allocates = True

    def evaluate_per_call(self, assumed: int) -> int | None:
        """Return the bytes in one call of the function, or None if they are dynamic."""
        return self.size.multiply(self.site.executions_per_call).evaluate(assumed)


@final
class LayoutEntry:
    """A transposition, broadcast, packing or shuffle, with its cost for the whole program."""

    def __init__(self, rearrangement: Rearrangement, site: ExecutionSite) -> None:
        self.rearrangement = rearrangement
        self.site = site
        self.cost: Cost = rearrangement.size.multiply(site.executions)
        self.weight: int = self.cost.get_estimate()


@final
class BufferStatistics:
    def __init__(
        self,
        context: PassContext,
        assumed: int,
        while_counts: dict[int, int] | None = None,
        names: FunctionNames | None = None,
    ) -> None:
        """Collect the relevant ops. Then call `count_buffer_ops` or `count_decisions`.

        `assumed` is the `assume_dim` option. `while_counts` is the result of `count_tensor_loops`
        before the rewrite. `names` must be current, if given.
        """
        self.context = context
        self.assumed = assumed
        self.names = names or FunctionNames(context.program.module)
        self.copies: list[CostEntry] = []
        self.forced_allocations: list[CostEntry] = []
        self.rearrangements: list[LayoutEntry] = []
        self.stack_allocations: list[Operation] = []
        self.data_movement_ops: list[Operation] = []  # Every op that may copy or rearrange data.
        self._self_copy_sites: list[ExecutionSite] = []
        self.allocation_costs: list[tuple[ExecutionSite, Cost]] = []
        self.dynamic_copies = 0
        self.bytes_copied = 0
        self.allocations = 0
        self.dynamic_allocations = 0
        self.bytes_allocated = 0
        self._value_numbering: ValueNumbering | None = None
        self._sites: dict[Block, ExecutionSite] = {}
        self._shape_texts: dict[Type, str] = {}
        self._buffer_ops: list[Operation] = []
        self._buffer_op_roles: list[int] = []
        self.memory_ops: list[Operation] = []  # Ops that may allocate, free or call, in order.
        self.functions: list[Operation] = []
        self._calls: list[Operation] = []
        self._roles_by_definition: SideTable[OpDefinition, int] = SideTable()
        self._collect_ops(context.program.module)
        self.call_counts = CallCounts(
            self.names, self._calls, context.program, assumed, while_counts or {}
        )
        self.moved_values = MovedValueAnalysis(self.call_counts.symbols)

    def _collect_ops(self, parent: Operation) -> None:
        """Add each op that is nested in `parent` to the lists for its roles, in pre-order."""
        for region in parent.regions:
            for block in region.blocks:
                op = block.first
                while op is not None:
                    roles = self._roles_by_definition.get(op.definition)
                    if roles is None:
                        roles = self._roles_by_definition[op.definition] = _get_roles(op.definition)
                    if roles:
                        self._add_op(op, roles)
                    if op.regions:
                        self._collect_ops(op)
                    op = op.next

    def _add_op(self, op: Operation, roles: int) -> None:
        if roles == _DEFINES_FUNCTION:
            self.functions.append(op)
        elif roles != _COPIES:
            self.memory_ops.append(op)
        if roles & (_COPIES | _ALLOCATES):
            self._buffer_ops.append(op)
            self._buffer_op_roles.append(roles)
        if roles & _CALLS:
            self._calls.append(op)

    def count_buffer_ops(self, include_rearrangements: bool = True) -> BufferStatistics:
        """Count the copies and allocations of the buffer IR, and return `self`."""
        causes_by_op, sizes = self.context.copy_causes, self.call_counts.sizes
        forced: dict[CopyCause, Operation] = {}
        for index, op in enumerate(self._buffer_ops):
            roles = self._buffer_op_roles[index]
            allocated = get_allocated_values(op, interfaces.ALLOCATE)
            is_allocation = len(allocated) > 0
            copies = get_copies(op, sizes) if roles & _COPIES else []
            for copy in copies:
                cause = causes_by_op.get(op) or copy_causes.create_operand_cause(
                    CopyCode.EXPLICIT_COPY, copy.source
                )
                allocates = cause in forced
                if allocates:
                    del forced[cause]
                if self._is_self_copy(op, copy):
                    self._self_copy_sites.append(self.get_site(op))
                else:
                    cost_entry = CostEntry(cause, op, self.get_site(op), copy.type, copy.size)
                    cost_entry.allocates = allocates or is_allocation
                    self._add_copy(cost_entry)
            moves_data = len(copies) > 0
            if include_rearrangements and roles == _COPIES:
                for move in get_rearrangements(op, copies, sizes, self.moved_values):
                    loads = move.scalar_loads
                    if not loads or (self._may_repeat([op]) and self._may_repeat(loads)):
                        self.rearrangements.append(LayoutEntry(move, self.get_site(op)))
                        moves_data = True
            if moves_data:
                self.data_movement_ops.append(op)
            if is_allocation and (copies or not roles & _COPIES):
                site = self.get_site(op)
                for value in allocated:
                    size = get_allocated_size(value, sizes)
                    self._add_allocation(site, size.multiply(site.executions))
                if op.definition.counted_effects & interfaces.ALLOCATE_STACK:
                    self.stack_allocations.append(op)
                if not copies and (allocation_cause := causes_by_op.get(op)) is not None:
                    forced[allocation_cause] = op
        for cause, op in forced.items():
            self._add_forced_allocation(self._create_cost_entry(cause, op, op.result))
        return self

    def _may_repeat(self, ops: list[Operation]) -> bool:
        """Return whether any of `ops` may execute more than once in the whole program."""
        counts = [self.get_site(op).executions for op in ops]
        return any(count.coefficient > 1 or len(count.dynamic_factors) > 0 for count in counts)

    def count_decisions(self, state: OneShotAnalysisState) -> BufferStatistics:
        """Count the out-of-place operands of `state`, for a program that cannot be rewritten."""
        self.data_movement_ops = [op for op in self._buffer_ops if may_copy(op.definition)]
        for operand in state.operands_by_id:
            value = operand.use.value
            if operand.out_of_place_reason is None or not isinstance(value.type, ShapedType):
                continue
            cost_entry = self._create_cost_entry(build_copy_cause(operand), operand.op, value)
            cost_entry.buffer_op = (
                memref.COPY.name if needs_copy_of_contents(operand) else memref.ALLOC.name
            )
            self._add_allocation(cost_entry.site, cost_entry.cost)
            if needs_copy_of_contents(operand):
                self._add_copy(cost_entry)
            else:
                self._add_forced_allocation(cost_entry)
        return self

    def build_totals(self) -> Totals:
        rearranged = [entry.cost.evaluate(self.assumed) for entry in self.rearrangements]
        return {
            "copies": len(self.copies),
            "self_copies": len(self._self_copy_sites),
            "dynamic_copies": self.dynamic_copies,
            "bytes_copied": self.bytes_copied,
            "bytes_moved": self.bytes_copied + sum([size or 0 for size in rearranged]),
            "has_dynamic_moves": self.dynamic_copies > 0 or None in rearranged,
            "allocations": self.allocations,
            "dynamic_allocations": self.dynamic_allocations,
            "bytes_allocated": self.bytes_allocated,
        }

    def build_function_totals(self, names: list[str]) -> dict[str | None, dict[str, int]]:
        """Return the totals that the report's `functions` lack, for each of the functions `names`.

        The key None is present if ops outside any function contribute.
        """
        zeros = {"self_copies": 0, "allocations": 0, "dynamic_allocations": 0, "bytes_allocated": 0}
        by_name: dict[str | None, dict[str, int]] = {name: dict(zeros) for name in names}

        def get_totals(site: ExecutionSite) -> dict[str, int]:
            return by_name.setdefault(self.names.get_enclosing_name(site.function), dict(zeros))

        for site in self._self_copy_sites:
            get_totals(site)["self_copies"] += 1
        for site, cost in self.allocation_costs:
            totals, size = get_totals(site), cost.evaluate(self.assumed)
            totals["allocations"] += 1
            totals["dynamic_allocations"] += int(size is None)
            totals["bytes_allocated"] += size or 0
        return by_name

    def _is_self_copy(self, op: Operation, copy: Copy) -> bool:
        """Return whether `op` copies a view onto itself, so that cleanup would erase it.

        The early exits avoid the value numbering of all views in most programs.
        """
        source, target = copy.source.value, copy.target
        if op.definition.copy is None:
            return False
        if (
            target.defining_op is op.previous
            and is_allocation_result(target)
            and source is not target
        ):
            return False
        source_base, target_base = get_view_root(source), get_view_root(target)
        if (
            source_base is not target_base
            and is_allocation_result(source_base)
            and is_allocation_result(target_base)
        ):
            return False
        if self._value_numbering is None:
            self._value_numbering = ValueNumbering(self.context.program.module)
        return self._value_numbering.is_self_copy(op)

    def get_site(self, op: Operation) -> ExecutionSite:
        site = self._sites.get(op.parent_block)
        if site is None:
            site = self._sites[op.parent_block] = ExecutionSite(op, self.call_counts)
        return site

    def format_shape(self, type: Type) -> str:
        """Return `format_shape_and_element(type)`, which is computed once for each type."""
        text = self._shape_texts.get(type)
        if text is None:
            text = self._shape_texts[type] = format_shape_and_element(type)
        return text

    def _create_cost_entry(self, cause: CopyCause, op: Operation, buffer: Value) -> CostEntry:
        size = self.call_counts.sizes.get_byte_size(buffer)
        return CostEntry(cause, op, self.get_site(op), buffer.type, size)

    def _add_copy(self, cost_entry: CostEntry) -> None:
        size = cost_entry.cost.evaluate(self.assumed)
        self.copies.append(cost_entry)
        if size is None:
            self.dynamic_copies += 1
        else:
            self.bytes_copied += size

    def _add_forced_allocation(self, cost_entry: CostEntry) -> None:
        cost_entry.is_copy = False
        self.forced_allocations.append(cost_entry)

    def _add_allocation(self, site: ExecutionSite, cost: Cost) -> None:
        self.allocation_costs.append((site, cost))
        size = cost.evaluate(self.assumed)
        self.allocations += 1
        if size is None:
            self.dynamic_allocations += 1
        else:
            self.bytes_allocated += size


def _get_roles(definition: OpDefinition) -> int:
    if definition.function is not None:
        return _DEFINES_FUNCTION
    effects = definition.counted_effects
    return (
        (_COPIES if may_copy(definition) else 0)
        | (_ALLOCATES if effects & interfaces.ALLOCATE else 0)
        | (_FREES if effects & interfaces.FREE else 0)
        | (_CALLS if may_call(definition) else 0)
    )
