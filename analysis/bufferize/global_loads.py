"""Copies a tensor loaded from a global if a store to the global may precede its last read."""

from bisect import bisect_right
from typing import final

from analysis.bufferize.tensor_copy_insertion import TensorCopyInserter
from analysis.interface.bufferizable_op_interface import ORDERED
from analysis.interface.copy_causes import (
    CopyCause,
    CopyCode,
    MiscompileWarning,
    create_op_label,
    create_value_label,
)
from analysis.interface.soundness_fixes import WarningCode
from analysis.one_shot.alias_info import TensorInfo
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from ir.analysis.global_accesses import GlobalAccessAnalysis, get_set_bits
from ir.core import traits
from ir.core.operation import Operation, walk_pre_order
from ir.dialects import ml_program, scf


@final
class GlobalLoadAnalysis:
    """Call `copy_clobbered_loads` on each unit, callees first, before inserting other copies."""

    def __init__(self, state: OneShotAnalysisState) -> None:
        self._state = state
        module, call_graph = state.context.program.module, state.call_graph
        self._accesses = GlobalAccessAnalysis(module, call_graph, respect_visibility=True)
        # For each function, the mask of the globals whose buffers it may return.
        self._returned: dict[Operation, int] = {}
        self._recursive: set[Operation] = (
            call_graph.find_recursive_functions() if self._accesses.stored_globals else set()
        )

    def _get_loaded_globals(self, tensor: TensorInfo) -> int:
        """Return the mask of the stored globals whose buffer `tensor` may alias."""
        op = tensor.value.defining_op
        if op is None or tensor.is_writable or not tensor.model.is_known:
            return 0
        if op.definition is ml_program.GLOBAL_LOAD:
            return self._accesses.get_global_bit(op) & self._accesses.stored_globals
        return self._returned.get(self._state.callees.get(op, op), 0)

    def copy_clobbered_loads(self, unit: AnalysisUnit, inserter: TensorCopyInserter) -> None:
        if not self._accesses.stored_globals:
            return
        stores: dict[int, list[Operation]] = {}
        for op in walk_pre_order(unit.op):
            for global_bit in get_set_bits(self._accesses.get_own_accesses(op)[1]):
                stores.setdefault(global_bit, []).append(op)
        starts = {global_bit: [op.start_index for op in ops] for global_bit, ops in stores.items()}
        for tensor in unit.tensors:
            loaded = self._get_loaded_globals(tensor)
            if not loaded:
                continue
            start, end = _get_live_range_start(tensor), _get_live_range_end(tensor)
            exposed = [
                inserter.lifetimes[read]
                for read in tensor.alias_set.reads
                if read in inserter.lifetimes
            ]
            end = max([end, *[lifetime.end for lifetime in exposed]])
            clobbering_stores: list[Operation] = []
            for global_bit in [
                global_bit for global_bit in get_set_bits(loaded) if global_bit in stores
            ]:
                first = 0 if unit.has_branches else bisect_right(starts[global_bit], start)
                clobbering_stores += stores[global_bit][first : first + 1]
            clobbering_stores = [
                op for op in clobbering_stores if unit.has_branches or op.start_index <= end
            ]
            returned = any(
                read.op.definition.has_any_trait(traits.FUNCTION_RETURN)
                for read in tensor.alias_set.reads
            )
            escapes = self._state.is_called(unit.op) and any(
                lifetime.escapes for lifetime in exposed
            )
            if (
                clobbering_stores
                or escapes
                or not unit.is_analyzed
                or (returned and unit.op in self._recursive)
            ):
                _copy_loaded_tensor(tensor, clobbering_stores, inserter)
            elif returned:
                self._returned[unit.op] = self._returned.get(unit.op, 0) | loaded


def _get_live_range_start(tensor: TensorInfo) -> int:
    """Return the first position at which `tensor` is live.

    A value that `scf.while` yields reaches the "before" region without a copy, so it is live from
    the start of the loop.
    """
    start = tensor.position
    for read in tensor.alias_set.reads:
        owner = read.scope.owner
        if read.op.definition is scf.YIELD and owner.definition is scf.WHILE:
            start = min(start, owner.start_index)
    return start


def _get_live_range_end(tensor: TensorInfo) -> int:
    """Return the position of the last read of an alias of `tensor`, or of the loop around it."""
    end = tensor.position
    for read in tensor.alias_set.reads:
        # A store of a view of the global itself changes no element, unless the view reorders them.
        is_store = read.op.definition is ml_program.GLOBAL_STORE
        is_harmless = is_store and read.tensor.element_order == ORDERED
        is_copied_first = not read.in_place and read.writes
        end = max(
            end, read.op.start_index - 1 if is_harmless or is_copied_first else read.op.end_index
        )
        loop = read.scope.repetitive_region
        while loop is not None and not loop.contains_position(tensor.position):
            end, loop = max(end, loop.owner.end_index), loop.get_outer_repetitive_region()
    return end


def _copy_loaded_tensor(
    tensor: TensorInfo, clobbering_stores: list[Operation], inserter: TensorCopyInserter
) -> None:
    value = tensor.value
    primary_label = create_value_label("definition", value)
    stores = [
        create_op_label("write", op)
        for op in sorted(clobbering_stores, key=lambda op: op.start_index)[:1]
    ]
    if clobbering_stores:
        is_assumed = all(
            op.definition.has_any_trait(traits.UNREGISTERED) for op in clobbering_stores
        )
        code = WarningCode.UNMODELED_OP if is_assumed else WarningCode.GLOBAL_LOAD
        inserter.state.context.warnings.append(MiscompileWarning(code, primary_label))
    inserter.copy_result(
        value, True, CopyCause(CopyCode.GLOBAL_OVERWRITTEN, value.owner, primary_label, stores)
    )
