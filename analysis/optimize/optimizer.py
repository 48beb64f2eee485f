"""The steps of the `optimize` option, as two ordered lists for the pipeline to run."""

from collections.abc import Callable
from functools import partial
from typing import Final, final

from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions
from analysis.optimize.memref.access_analysis import (
    BufferAccessAnalysis,
    CallEffects,
    NoAliasArguments,
)
from analysis.optimize.memref.allocation_hoisting import (
    hoist_allocations,
    hoist_forwarded_allocations,
)
from analysis.optimize.memref.branch_allocations import merge_branch_allocations
from analysis.optimize.memref.broadcasts import fold_broadcasts
from analysis.optimize.memref.buffer_reuse import reuse_buffers, reuse_buffers_in_nested_blocks
from analysis.optimize.memref.dead_writes import eliminate_dead_writes, erase_dead_ops
from analysis.optimize.memref.destination_propagation import (
    propagate_copy_destinations,
    propagate_elementwise_destinations,
)
from analysis.optimize.memref.double_buffering import double_buffer_loops
from analysis.optimize.memref.fill_propagation import replace_copies_with_fills
from analysis.optimize.memref.global_aliasing import find_confined_globals
from analysis.optimize.memref.normalize import normalize_copies_and_fills
from analysis.optimize.memref.scheduling import schedule_ops
from analysis.optimize.memref.source_forwarding import forward_copies, reuse_dead_elementwise_inputs
from analysis.optimize.memref.transposes import fold_transposes
from analysis.optimize.tensor.steps import (
    TENSOR_STEPS,
    TensorStep,
    collect_functions,
    collect_tensor_ops,
    decompose_ops,
    frees_tensor,
)
from ir.analysis.call_graph import CallGraph
from ir.core.operation import Operation
from ir.core.symbols import SymbolTableCollection
from ir.dialects import memref
from ir.dialects.common.functions import is_external

type _MemRefTransform = Callable[[BufferAccessAnalysis], None]
type _AllocationTransform = Callable[[list[Operation], BufferAccessAnalysis], None]

# Copies are eliminated first, because merging buffers for another reason can prevent that.
# Eliminating one copy can enable the elimination of another, so these transforms run twice.
_COPY_TRANSFORMS: Final[list[tuple[str, _MemRefTransform]]] = [
    ("recompute", replace_copies_with_fills),
    ("drop-unused", eliminate_dead_writes),
    ("forward-copies", forward_copies),
    ("build-in-place", propagate_copy_destinations),
]
# Broadcasts are first, since their readers become those of a transposition that they broadcast.
_LAYOUT_TRANSFORMS: Final[list[tuple[str, _MemRefTransform]]] = [
    ("fold-broadcasts", fold_broadcasts),
    ("fold-transposes", fold_transposes),
]
_ELEMENTWISE_TRANSFORMS: Final[list[tuple[str, _MemRefTransform]]] = [
    ("elementwise-in-place", reuse_dead_elementwise_inputs),
    ("elementwise-in-place", propagate_elementwise_destinations),
]
_ALLOCATION_TRANSFORMS: Final[list[tuple[str, _AllocationTransform]]] = [
    ("reuse-buffers", reuse_buffers_in_nested_blocks),
    ("hoist-allocations", hoist_allocations),
    ("reuse-buffers", reuse_buffers),
]


@final
class OptimizationStep:
    def __init__(self, name: str, run: Callable[[], bool]) -> None:
        self.name = name  # The row of the report's `savings`. Several steps may share one.
        self.run = run  # Returns False only if the IR is unchanged.


@final
class OptimizationSteps:
    """The steps for one program, and the analyses that they share. Run each once, in order.

    `tensor_steps` precede the One-Shot analysis; the first, "decompose", only makes the program
    bufferizable. `memref_steps` follow the rewrite and the cleanup pass.
    """

    def __init__(self, context: PassContext, options: BufferizationOptions) -> None:
        self._context = context
        self._options = options
        self._symbols = SymbolTableCollection()
        self._tensor_ops: dict[Operation, list[Operation]] = {}  # By function.
        self._no_alias_arguments: dict[Operation, NoAliasArguments] = {}
        self._functions: list[Operation] = []  # Callees first.
        self._call_effects: dict[Operation, CallEffects] = {}
        self._confined_globals: set[Operation] = set()
        self._analyses: list[BufferAccessAnalysis] = []
        self.tensor_steps: list[OptimizationStep] = [OptimizationStep("decompose", self._decompose)]
        self.tensor_steps += [
            OptimizationStep(name, partial(self._apply_tensor_transform, transform))
            for name, transform in TENSOR_STEPS
        ]
        self.memref_steps: list[OptimizationStep] = [
            OptimizationStep("respell-copies", self._normalize_functions),
            OptimizationStep("build-in-place", self._merge_branches_and_analyze),
            *self._create_memref_steps(_COPY_TRANSFORMS),
            *self._create_memref_steps([] if options.keep_layouts else _LAYOUT_TRANSFORMS),
            *self._create_memref_steps(_COPY_TRANSFORMS + _ELEMENTWISE_TRANSFORMS),
            OptimizationStep("rotate-buffers", self._double_buffer_loops),
            *self._create_memref_steps([("hoist-allocations", hoist_forwarded_allocations)]),
            OptimizationStep("order-ops", self._schedule_ops),
            *[
                OptimizationStep(name, partial(self._apply_allocation_transform, transform))
                for name, transform in _ALLOCATION_TRANSFORMS
            ],
            OptimizationStep("drop-unused", self._erase_dead_ops),
        ]

    def _decompose(self) -> bool:
        options = self._options
        nested = options.nested_modules or not options.bufferize_function_boundaries
        functions = collect_functions(self._context.program.module, nested)
        self._no_alias_arguments = {function: NoAliasArguments(function) for function in functions}
        # The tensor steps create ops of several dialects, and tensors in the default memory space.
        if not options.dialect_filter and not options.must_infer_memory_space:
            self._tensor_ops = {item: collect_tensor_ops(item, []) for item in functions}
        has_changed = self._apply_tensor_transform(decompose_ops)
        if any(frees_tensor(ops) for ops in self._tensor_ops.values()):
            self._tensor_ops = {}  # The tensor may come from any function.
        return has_changed

    def _apply_tensor_transform(self, transform: TensorStep) -> bool:
        changed = [function for function, ops in self._tensor_ops.items() if transform(ops)]
        for function in changed:
            self._tensor_ops[function] = collect_tensor_ops(function, [])
        return bool(changed)

    def _normalize_functions(self) -> bool:
        self._tensor_ops = {}
        post_order = CallGraph(self._context.program.module).compute_post_order()
        self._functions = [function for function in post_order if not is_external(function)]
        for function in self._functions:
            normalize_copies_and_fills(function, self._context)
        return True

    def _merge_branches_and_analyze(self) -> bool:
        for function in self._functions:
            merge_branch_allocations(function)
        self._confined_globals = find_confined_globals(self._context.program.module, self._symbols)
        analyses = [self._analyze_function(function) for function in self._functions]
        if any(memory.has_overlapping_layouts for memory in analyses):
            return True  # Such a view may reach any function, and the steps compare indices.
        self._analyses = [memory for memory in analyses if memory.has_allocations_or_copies]
        return True

    def _analyze_function(self, function: Operation) -> BufferAccessAnalysis:
        no_alias = self._no_alias_arguments.get(function) or NoAliasArguments(function)
        memory = BufferAccessAnalysis(function, no_alias, self._call_effects, self._symbols)
        memory.confined_globals = self._confined_globals
        self._call_effects.setdefault(function, memory.effects)
        return memory

    def _create_memref_steps(
        self, transforms: list[tuple[str, _MemRefTransform]]
    ) -> list[OptimizationStep]:
        return [
            OptimizationStep(name, partial(self._apply_memref_transform, transform))
            for name, transform in transforms
        ]

    def _apply_memref_transform(self, transform: _MemRefTransform) -> bool:
        for memory in self._analyses:
            transform(memory)
        return True

    def _apply_allocation_transform(self, transform: _AllocationTransform) -> bool:
        """With `arena`, skip static allocations: longer live ranges would constrain its plan."""
        for memory in self._analyses:
            allocs = memory.get_live_ops(memref.ALLOC)
            if self._options.arena:
                allocs = [alloc for alloc in allocs if not alloc.result.memref_type.is_static]
            transform(allocs, memory)
        return True

    def _double_buffer_loops(self) -> bool:
        return self._apply_invalidating_transform(double_buffer_loops)

    def _schedule_ops(self) -> bool:
        has_out_params = self._options.out_params
        return self._apply_invalidating_transform(
            lambda memory: schedule_ops(memory, has_out_params)
        )

    def _apply_invalidating_transform(
        self, transform: Callable[[BufferAccessAnalysis], bool]
    ) -> bool:
        """Apply `transform`, and analyze again each function for which it returns True."""
        self._analyses = [
            self._analyze_function(memory.function) if transform(memory) else memory
            for memory in self._analyses
        ]
        return True

    def _erase_dead_ops(self) -> bool:
        for memory in self._analyses:
            erase_dead_ops(memory.function)
        return True
