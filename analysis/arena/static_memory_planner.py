"""`--static-memory-planner-analysis`: places the buffers that a function's entry block frees.

Unlike LLVM 24's pass, it aligns each buffer to its elements, and frees the arena.
"""

from analysis.arena.candidates import Candidate, CandidateAnalysis, get_direct_frees
from analysis.arena.driver import create_arena, free_at_returns
from analysis.arena.frames import Frame, Planner, build_frames
from analysis.arena.planner import plan_best_fit, plan_sequentially
from ir.analysis.buffer_view_flow import BufferViewFlow, EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.core.builder import create_builder_at_start
from ir.core.diagnostics import IRError
from ir.core.layouts import has_identity_layout
from ir.core.operation import Block, Operation, Value
from ir.core.types import I8, MemRefType


def plan_static_memory(root: Operation, uses_best_fit: bool, uses_argument: bool) -> None:
    """Plan each function in `root`. With `uses_argument`, its first argument is the arena."""
    planner: Planner = plan_best_fit if uses_best_fit else plan_sequentially
    for function, flow in EscapeAnalysis(CallGraph(root), set()).flows.items():
        _plan_function(function, flow, planner, uses_argument)


def _plan_function(
    function: Operation, flow: BufferViewFlow, planner: Planner, uses_argument: bool
) -> None:
    analysis = CandidateAnalysis(function, flow, set())  # The program's frees end the live ranges.
    candidates = [item for item in analysis.candidates if _is_freed_in_block(item, function.body)]
    live_ranges = [
        (
            analysis.lifetimes.get_op_range(candidate.op)[0],
            analysis.lifetimes.get_op_range(get_direct_frees(candidate.op.result)[0])[1],
        )
        for candidate in candidates
    ]
    for space, frame in build_frames(function, candidates, live_ranges).items():
        frame.plan_layout(analysis, planner)
        if not uses_argument:
            builder = create_builder_at_start(function.body)
            arena = create_arena(builder, frame.plan.size, frame.alignment, space)
            free_at_returns(function, arena)
            frame.replace_allocations(analysis, arena)
        elif (arena := _get_arena_argument(function)).memref_type.memory_space is space:
            _verify_arena_size(arena, frame)
            frame.replace_allocations(analysis, arena)


def _is_freed_in_block(candidate: Candidate, block: Block) -> bool:
    op = candidate.op
    frees = get_direct_frees(op.result)
    is_paired = len(frees) == 1 and frees[0].block is block and op.block is block
    return is_paired and op.result.memref_type.is_static


def _get_arena_argument(function: Operation) -> Value:
    for argument in function.body.arguments[:1]:
        type = argument.type
        if isinstance(type, MemRefType) and type.element_type is I8 and type.rank == 1:
            if has_identity_layout(type):
                return argument
    message = "arena-mode=arg requires first argument to be memref<...xi8>"
    raise IRError(message, function.source_offset)


def _verify_arena_size(arena: Value, frame: Frame) -> None:
    type = arena.memref_type
    if type.is_static and type.shape[0] < frame.plan.size:
        message = f"the arena has {type.shape[0]} bytes, but the plan needs {frame.plan.size}"
        raise IRError(message, frame.owner.source_offset)
