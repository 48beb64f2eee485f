"""The steps that precede the analysis. Each preserves the value of every tensor."""

from collections.abc import Callable
from typing import Final

from analysis.optimize.tensor.argument_origins import BorrowedTensorAnalysis
from analysis.optimize.tensor.concats import replace_concats_with_insertions
from analysis.optimize.tensor.decompose import decompose_op
from analysis.optimize.tensor.destinations import DestinationSeparator
from analysis.optimize.tensor.inserted_values import detach_inserted_values
from analysis.optimize.tensor.iter_args import reuse_iter_arg_buffers
from analysis.optimize.tensor.read_hoisting import hoist_reads
from analysis.optimize.tensor.rematerialize import rematerialize_op
from ir.analysis.linear_expressions import LinearExprAnalysis
from ir.analysis.side_effects import get_own_effects
from ir.core import traits
from ir.core.operation import Operation
from ir.dialects import bufferization, builtin, tensor

# A step takes the tensor ops of one function, and returns the number of edits.
type TensorStep = Callable[[list[Operation]], int]


def collect_functions(module: Operation, nested: bool) -> list[Operation]:
    """Return the functions of `module` and, if `nested`, those of its nested modules."""
    collected: list[Operation] = []
    modules = [module]
    for current in modules:
        for op in current.body.ops:
            if op.definition.function is not None:
                collected.append(op)
            elif nested and op.definition is builtin.MODULE:
                modules.append(op)
    return collected


def collect_tensor_ops(parent: Operation, collected: list[Operation]) -> list[Operation]:
    """Append the tensor ops in `parent` to `collected`, in program order, and return the list.

    The regions of unregistered and isolated ops are skipped.
    """
    for region in parent.regions:
        for block in region.blocks:
            op = block.first
            while op is not None:
                if _is_tensor_op(op):
                    collected.append(op)
                if op.regions and not op.definition.has_any_trait(
                    traits.UNREGISTERED | traits.ISOLATED
                ):
                    collect_tensor_ops(op, collected)
                op = op.next
    return collected


def _is_tensor_op(op: Operation) -> bool:
    for result in op.results:
        if result.type.is_tensor:
            return True
    return op.definition in (tensor.EXTRACT, bufferization.DEALLOC_TENSOR) or (
        op.definition.has_any_trait(traits.INDEXED_ACCESS)
        and op.op_operands[0].value.type.is_tensor
    )


def frees_tensor(ops: list[Operation]) -> bool:
    """Return whether one of `ops` frees a tensor, and so depends on which buffer that has."""
    return any(op.definition is bufferization.DEALLOC_TENSOR for op in ops)


def decompose_ops(ops: list[Operation]) -> int:
    return sum([decompose_op(op) for op in ops])


def _erase_unused_ops(ops: list[Operation]) -> int:
    """Erase the pure `ops` whose results are unused, since even a dead read can force a copy."""
    count = 0
    for op in reversed(ops):
        if op.block is not None and not op.has_uses and _is_pure(op):
            if not op.parent_block.owner.definition.has_any_trait(traits.RESTRICTED_BODY):
                op.erase()
                count += 1
    return count


def _is_pure(op: Operation) -> bool:
    if op.definition is tensor.PARALLEL_INSERT_SLICE:
        return True
    if (
        get_own_effects(op)
        or (op.definition.loop is not None and not op.definition.loop.is_counted)
        or op.definition.dialect == "bufferization"
    ):
        return False
    for region in op.regions:
        for block in region.blocks:
            if len(region.blocks) > 1 or not all(_is_pure(inner) for inner in block.ops):
                return False
    return True


def _separate_destinations(ops: list[Operation]) -> int:
    destinations = DestinationSeparator()
    return sum([destinations.separate_destinations(op) for op in ops])


def _rematerialize_ops(ops: list[Operation]) -> int:
    return sum([rematerialize_op(op) for op in ops])


def _reuse_iter_args_in_loops(ops: list[Operation]) -> int:
    linear_exprs, origins = LinearExprAnalysis(), BorrowedTensorAnalysis()
    return sum([reuse_iter_arg_buffers(op, linear_exprs, origins) for op in ops if op.regions])


def _hoist_reads_in_blocks(ops: list[Operation]) -> int:
    writers = [
        op for op in ops if op.definition.init_group_index >= 0 or op.definition.call is not None
    ]
    blocks = dict.fromkeys([op.parent_block for op in writers])
    return sum([hoist_reads(block) for block in blocks])


TENSOR_STEPS: Final[list[tuple[str, TensorStep]]] = [
    ("build-in-place", replace_concats_with_insertions),
    ("build-in-place", detach_inserted_values),
    ("separate-destinations", _separate_destinations),
    ("recompute", _rematerialize_ops),
    ("drop-unused", _erase_unused_ops),
    ("move-reads", _hoist_reads_in_blocks),
    ("keep-carried-buffers", _reuse_iter_args_in_loops),
]
