"""The orders of `analysis-heuristic`. Of two conflicting operands, the later one gets the copy."""

from functools import lru_cache
from typing import TYPE_CHECKING, Final

from analysis.one_shot.alias_info import OperandInfo
from analysis.one_shot.state import AnalysisUnit, OneShotAnalysisState
from ir.core.dominance import find_ancestor_in_region
from ir.core.operation import Operation, Region, walk_post_order
from ir.core.traits import RETURN_LIKE

if TYPE_CHECKING:
    from mypy_extensions import i64

_MT19937_STATE_SIZE: Final = 624


def compute_analysis_order(state: OneShotAnalysisState, unit: AnalysisUnit) -> list[OperandInfo]:
    """Return the operands of `unit` in the heuristic's order of ops, left to right in each op."""
    heuristic = state.options.analysis_heuristic
    if heuristic == "bottom-up" and not unit.has_branches:
        return _reverse_by_op(unit.operands)
    if heuristic == "fuzzer":
        ops = _shuffle_ops(unit.ops, state.options.analysis_fuzzer_seed)
    elif heuristic == "bottom-up-from-terminators":
        ops = _order_from_terminators(state, unit)
    else:
        ops = unit.ops if heuristic == "top-down" else unit.ops[::-1]
    return [
        state.operand_infos[use] for op in ops for use in op.op_operands if use.value.type.is_tensor
    ]


def _reverse_by_op(operands: list[OperandInfo]) -> list[OperandInfo]:
    """Reverse the order of the ops in `operands`, but not of the operands of each op."""
    ordered = operands.copy()
    ordered.reverse()
    start: i64 = 0
    while start < len(ordered):
        end = start + 1
        while end < len(ordered) and ordered[end].op is ordered[start].op:
            end += 1
        left, right = start, end - 1
        while left < right:
            ordered[left], ordered[right] = ordered[right], ordered[left]
            left, right = left + 1, right - 1
        start = end
    return ordered


def _shuffle_ops(ops: list[Operation], seed: int) -> list[Operation]:
    """Return `ops` in the order that `llvm::shuffle` produces for `seed`."""
    ops = list(ops)
    numbers = _generate_mt19937_numbers(seed, max(len(ops), _MT19937_STATE_SIZE))
    for index in range(len(ops) - 1):
        other = index + numbers[index] % (len(ops) - index)
        ops[index], ops[other] = ops[other], ops[index]
    return ops


@lru_cache(maxsize=1)  # Every function restarts from `seed`, and most need few numbers.
def _generate_mt19937_numbers(seed: int, count: int) -> list[int]:
    """Return `count` outputs of `std::mt19937`, which expands `seed` differently from Python."""
    from random import Random  # noqa: PLC0415 (slow to import, rarely needed)

    words = [seed]
    for index in range(1, _MT19937_STATE_SIZE):
        words.append((1812433253 * (words[-1] ^ words[-1] >> 30) + index) & 0xFFFFFFFF)
    generator = Random()
    generator.setstate((3, (*words, _MT19937_STATE_SIZE), None))
    return [generator.getrandbits(32) for _ in range(count)]


def _order_from_terminators(state: OneShotAnalysisState, unit: AnalysisUnit) -> list[Operation]:
    """List the use-def chains of terminators first, so that yielded values stay in place."""
    visited: dict[Operation, None] = {}
    for terminator in walk_post_order(unit.op):
        if terminator.definition.has_any_trait(RETURN_LIKE) and terminator not in visited:
            visited[terminator] = None
            _collect_use_def_chains(
                state, terminator, terminator.parent_block.parent_region, visited
            )
    remaining: list[Operation] = []
    _collect_in_reverse_order(unit.op, set(unit.ops) - visited.keys(), remaining)
    return [*visited, *remaining]


def _collect_use_def_chains(
    state: OneShotAnalysisState,
    terminator: Operation,
    region: Region,
    visited: dict[Operation, None],
) -> None:
    stack = [value for value in terminator.operands if value.type.is_tensor]
    while stack:
        value = stack.pop()
        op = value.defining_op
        if op is None or op in visited:
            continue
        visited[op] = None
        if find_ancestor_in_region(region, op) is None:
            continue
        tensor = state.tensor_infos[value]
        if tensor.model.is_known:
            stack += [edge.source_operand.use.value for edge in tensor.incoming_edges]
        else:
            stack += [operand for operand in op.operands if operand.type.is_tensor]


def _collect_in_reverse_order(
    op: Operation, selected: set[Operation], ordered: list[Operation]
) -> None:
    for region in reversed(op.regions):
        for block in reversed(region.blocks):
            child = block.last
            while child is not None:
                _collect_in_reverse_order(child, selected, ordered)
                child = child.previous
    if op in selected:
        ordered.append(op)
