"""The option `arena`: places allocations in one buffer for each function and memory space.

`plan_arenas` runs before deallocation, which must not own the arenas: a view of one may flow
anywhere that a heap buffer does. So an arena is a `memref.alloca` until `allocate_arenas` runs.
"""

from typing import Final

from analysis.arena.candidates import CandidateAnalysis, has_known_control_flow, is_heap_allocation
from analysis.arena.frames import Frame, build_frames
from analysis.arena.planner import plan_offsets
from analysis.deallocation.driver import adopt_deallocations
from analysis.interface.arena_plan import Arena, ArenaPlan, BufferKind, HeapReason, PlacedBuffer
from analysis.interface.context import PassContext
from analysis.passes.buffer_results_to_out_params import convert_private_results_to_out_params
from analysis.passes.function_signatures import (
    can_change_signature,
    prepend_argument,
    prepend_call_operand,
)
from ir.analysis.buffer_retention import RetentionAnalysis
from ir.analysis.buffer_view_flow import EscapeAnalysis
from ir.analysis.call_graph import CallGraph
from ir.core.attributes import UNIT, Attributes, get_integer_attr
from ir.core.builder import (
    Builder,
    create_builder_after,
    create_builder_at_start,
    create_builder_before,
)
from ir.core.interning import Attribute
from ir.core.layouts import has_identity_layout
from ir.core.operation import Operation, Value, walk_pre_order
from ir.core.types import I8, MemRefType, get_memref_type
from ir.dialects import bufferization, func, memref
from ir.dialects.common.functions import ARENA_ALIGNMENT

_ARENA_MARKER: Final = "oneshot.arena"  # An attribute, because deallocation may clone functions.


def plan_arenas(context: PassContext, passes_arena_in: bool) -> None:
    """Replace allocations with views of arenas, callees first, and record the plan in `context`.

    A private function receives its arena from its callers, in whose arenas it is a buffer. With
    `passes_arena_in`, so does an entry point.
    """
    module, plan = context.program.module, ArenaPlan()
    context.arena_plan = plan
    adopt_deallocations(context)
    convert_private_results_to_out_params(context)
    _expand_clones(context)
    calls = CallGraph(module)
    flows = EscapeAnalysis(calls, set()).flows
    retention = RetentionAnalysis(module, calls, context.ownership.tensor_functions, flows)
    retained = retention.find_retained_values()
    recursive_functions = calls.find_recursive_functions()
    call_frames: set[Operation] = set()
    for function in calls.compute_post_order():
        if function not in flows:
            continue
        callers = calls.get_calls_to(function)
        is_argument = (
            (passes_arena_in or bool(callers))
            and function not in recursive_functions
            and can_change_signature(function, calls, public=passes_arena_in)
            and all(has_known_control_flow(call) for call in callers)
        )
        analysis = CandidateAnalysis(function, flows[function], retained)
        arenas = _plan_function(function, analysis, is_argument, plan, call_frames)
        if not is_argument:
            continue
        for arena in reversed(arenas):
            for call in callers:
                call_frames.add(_pass_arena(call, arena))


def _expand_clones(context: PassContext) -> None:
    """Rewrite each `bufferization.clone` of a static shape to an allocation and a copy."""
    for op in walk_pre_order(context.program.module):
        if op.definition is not bufferization.CLONE:
            continue
        source, type = op.op_operands[0].value, op.result.memref_type
        if type.is_static and has_identity_layout(type):
            op.definition = memref.ALLOC
            op.set_operands([], [0, 0])
            copy = create_builder_after(op).create_op(memref.COPY, source, op.result)
            if op in context.copy_causes:
                context.copy_causes[copy] = context.copy_causes[op]


def _plan_function(
    function: Operation,
    analysis: CandidateAnalysis,
    is_argument: bool,
    plan: ArenaPlan,
    call_frames: set[Operation],
) -> list[Arena]:
    """Place the candidates of `function`. `call_frames` are the allocations of callees' arenas."""
    plan.heap_reasons.update(analysis.heap_reasons)
    plan.positions[function] = {op: index for index, op in enumerate(analysis.lifetimes.ops)}
    buffers = [candidate.op.result for candidate in analysis.candidates]
    live_ranges = analysis.lifetimes.compute_live_ranges(buffers)
    arenas = plan.arenas[function] = list[Arena]()
    for space, frame in reversed(build_frames(function, analysis.candidates, live_ranges).items()):
        frame.plan_layout(analysis, plan_offsets)
        arena = Arena(space, frame.plan.size, frame.plan.lower_bound, frame.alignment)
        arena.buffers = _describe_buffers(frame, analysis.lifetimes.ops, call_frames)
        arenas.insert(0, arena)
        arena.is_argument = is_argument
        if is_argument:
            attrs: Attributes = {ARENA_ALIGNMENT: get_integer_attr(arena.alignment)}
            buffer = prepend_argument(function, _get_arena_type(arena.size, space), attrs)
        else:
            builder = create_builder_at_start(function.body)
            buffer = create_arena(builder, arena.size, arena.alignment, space)
            buffer.owner.definition = memref.ALLOCA
            buffer.owner.set_attr(_ARENA_MARKER, UNIT)
        frame.replace_allocations(analysis, buffer)
    return arenas


def _describe_buffers(
    frame: Frame, ops: list[Operation], call_frames: set[Operation]
) -> list[PlacedBuffer]:
    """Return the entries of `frame`, whose live ranges are positions in `ops`."""
    origins = [candidate.op for candidate in frame.candidates]
    origins += [child.owner for child in frame.thread_frames]
    buffers: list[PlacedBuffer] = []
    for index, request in enumerate(frame.requests):
        origin, offset = origins[index], frame.plan.offsets[index]
        kind = BufferKind.CALL if origin in call_frames else BufferKind.BUFFER
        kind = kind if index < len(frame.candidates) else BufferKind.THREADS
        buffer = PlacedBuffer(kind, origin, offset, request.size, request.start, request.end)
        buffer.last_use_offset = ops[request.end].source_offset
        buffers.append(buffer)
    return buffers


def _get_arena_type(size: int, memory_space: Attribute | None) -> MemRefType:
    return get_memref_type((size,), I8, None, memory_space)


def create_arena(
    builder: Builder, size: int, alignment: int, memory_space: Attribute | None
) -> Value:
    attrs: Attributes = {"alignment": get_integer_attr(alignment)}
    type = _get_arena_type(size, memory_space)
    return builder.create_value(memref.ALLOC, [], type, attrs, [0, 0])


def free_at_returns(function: Operation, buffer: Value) -> None:
    for return_op in func.get_return_ops(function):
        create_builder_before(return_op).create_op(memref.DEALLOC, buffer)


def _pass_arena(call: Operation, arena: Arena) -> Operation:
    """Allocate `arena` before `call`, pass it as the first operand, and return the allocation."""
    builder = create_builder_before(call)
    buffer = create_arena(builder, arena.size, arena.alignment, arena.memory_space)
    prepend_call_operand(call, buffer)
    return buffer.owner


def allocate_arenas(context: PassContext) -> None:
    """Move the arenas of `plan_arenas` to the heap, and free each when its function returns."""
    plan = context.arena_plan
    assert plan is not None, "`plan_arenas` must precede `allocate_arenas`"
    for op in walk_pre_order(context.program.module):
        if op.definition is memref.ALLOCA and _ARENA_MARKER in op.attrs:
            op.definition = memref.ALLOC
            op.set_attr(_ARENA_MARKER, None)
            plan.allocations[op.result] = op.parent_block.owner
            free_at_returns(op.parent_block.owner, op.result)
        elif is_heap_allocation(op):
            plan.heap_reasons.setdefault(op, HeapReason.OWNERSHIP_COPY)
