"""The list of passes that every interface, fix trial and step measurement runs."""

# A pass is imported only if an option enables it, to keep start-up fast.
# ruff: noqa: PLC0415

from collections.abc import Callable
from enum import Enum, auto
from typing import final

from analysis.bufferize.driver import bufferize_module
from analysis.bufferize.state import BufferizationState
from analysis.driver.pass_manager import (
    Pass,
    PassFunction,
    PassInstrumentation,
    Stage,
    run_passes_unverified,
    verify_if_needed,
)
from analysis.interface.context import PassContext
from analysis.interface.options import BufferizationOptions, inserts_deallocations
from analysis.one_shot.module_analysis import analyze_module
from ir.core.operation import Operation


class Goal(Enum):
    """What the caller needs from the rewrite, which decides how unknown ops are treated."""

    BUFFER_IR = auto()  # An op without a model is an error, unless `allow_unknown_ops` is set.
    COSTS = auto()  # An op without a model stays on tensors.


@final
class OneShotPipeline:
    """The passes for one program. Call `analyze` once, and then `rewrite` at most once.

    A new instance has only the analysis and the rewrite; `build_pipeline` adds the other passes.
    """

    def __init__(self, context: PassContext, options: BufferizationOptions, goal: Goal) -> None:
        self.context = context
        self.tensor_passes: list[Pass] = [
            _create_core_pass("one-shot-analysis", self._run_analysis, Stage.ANALYZE)
        ]
        self.buffer_passes: list[Pass] = [
            _create_core_pass("one-shot-rewrite", self._run_rewrite, Stage.REWRITE)
        ]
        self.instrumentations: list[PassInstrumentation] = []
        self._options = options
        self._goal = goal
        self._state: BufferizationState | None = None
        self._unbufferized_ops: list[Operation] = []
        context.cycle_breakers.append(self._break_cycles)

    def analyze(self) -> BufferizationState:
        """Run `tensor_passes`, and return the state that the rewrite will use."""
        run_passes_unverified(self.tensor_passes, self.context, self.instrumentations)
        assert self._state is not None
        return self._state

    def rewrite(self, *, verify: bool = True) -> list[Operation]:
        """Run `buffer_passes`, `verify` the result, and return the ops that remain on tensors."""
        run_passes_unverified(self.buffer_passes, self.context, self.instrumentations)
        if verify:
            self.verify()
        return [op for op in self._unbufferized_ops if op.block is not None]

    def verify(self) -> None:
        """Verify the current IR if the pipeline has a pass that needs verification."""
        verify_if_needed(self.tensor_passes + self.buffer_passes, self.context)

    def _break_cycles(self) -> None:
        self.tensor_passes, self.buffer_passes, self._state = [], [], None

    def _run_analysis(self, context: PassContext) -> None:
        self._state = BufferizationState(analyze_module(context, self._options))

    def _run_rewrite(self, context: PassContext) -> None:
        assert self._state is not None, "`analyze` must precede `rewrite`"
        allow_unknown_ops = self._options.allow_unknown_ops or self._goal is Goal.COSTS
        self._unbufferized_ops = bufferize_module(self._state, allow_unknown_ops)


def build_pipeline(
    context: PassContext, options: BufferizationOptions, goal: Goal
) -> OneShotPipeline:
    """Return the analysis and the rewrite, with every pass that `options` enables around them."""
    tensor_steps: list[Pass] = []
    memref_steps: list[Pass] = []
    if options.optimize:
        from analysis.optimize.optimizer import OptimizationSteps

        steps = OptimizationSteps(context, options)
        tensor_steps = [_wrap_step(s.name, s.run, Stage.ANALYZE) for s in steps.tensor_steps]
        memref_steps = [_wrap_step(s.name, s.run, Stage.FINISH) for s in steps.memref_steps]
    pipeline = OneShotPipeline(context, options, goal)
    pipeline.tensor_passes[:0] = _create_preprocessing_passes(options) + tensor_steps
    pipeline.buffer_passes += create_post_bufferization_passes(options, memref_steps)
    return pipeline


def run_one_shot_bufferize(context: PassContext, options: BufferizationOptions) -> None:
    """Bufferize or annotate the program of `context` in place, as `--one-shot-bufferize` does."""
    context.program.mlir_version = options.mlir_version or context.program.mlir_version
    context.print_generic, context.print_debuginfo = options.print_generic, options.print_debuginfo
    pipeline = build_pipeline(context, options, Goal.BUFFER_IR)
    state = pipeline.analyze()
    if options.test_analysis_only:
        from analysis.one_shot.annotations import annotate_module

        annotate_module(state.analysis)
        pipeline.verify()
    else:
        pipeline.rewrite()


def _create_core_pass(name: str, function: PassFunction, stage: Stage) -> Pass:
    return Pass(name, function, stage, needs_verification=False, preserves_symbols=True)


def _wrap_step(name: str, run_step: Callable[[], bool], stage: Stage) -> Pass:
    return Pass(name, lambda _: run_step(), stage, is_optimizer_step=True)


def _create_preprocessing_passes(options: BufferizationOptions) -> list[Pass]:
    passes: list[Pass] = []
    if options.generalize_pad:
        from analysis.passes.generalize_pad import generalize_pad

        passes.append(Pass("generalize-pad", generalize_pad, Stage.ANALYZE))
    if options.eliminate_empty_tensors:
        from analysis.passes.empty_tensor_elimination import eliminate_empty_tensors

        passes.append(
            Pass(
                "eliminate-empty-tensors",
                lambda context: eliminate_empty_tensors(context, options),
                Stage.ANALYZE,
            )
        )
    if inserts_deallocations(options) or options.out_params:
        from analysis.passes.function_signatures import record_buffer_functions

        passes.append(Pass("record-buffer-functions", record_buffer_functions, Stage.ANALYZE))
    return passes


def create_post_bufferization_passes(
    options: BufferizationOptions, memref_steps: list[Pass]
) -> list[Pass]:
    """Return the passes that follow the rewrite, including the optimizer's `memref_steps`.

    Cleanup is first, so that later passes see fewer casts. Deallocation follows every pass that
    adds or removes allocations.
    """
    passes: list[Pass] = []
    has_cleanup = options.cleanup or options.optimize
    if has_cleanup:
        passes.append(Pass("clean-up", _simplify_buffer_ops, is_optimizer_step=options.optimize))
    passes += memref_steps
    if options.out_params:
        from analysis.passes.buffer_results_to_out_params import convert_results_to_out_params

        passes.append(Pass("out-params", convert_results_to_out_params))
        if has_cleanup:
            passes.append(Pass("clean-up", _simplify_buffer_ops))
    if options.use_alloca:
        from analysis.passes.promote_buffers_to_stack import promote_buffers_to_stack

        passes.append(Pass("promote-buffers-to-stack", promote_buffers_to_stack))
    if options.arena:
        from analysis.arena.driver import plan_arenas

        passes_arena_in = options.arena_mode == "arg"
        passes.append(Pass("plan-arenas", lambda context: plan_arenas(context, passes_arena_in)))
    if inserts_deallocations(options):
        from analysis.deallocation.driver import deallocate_buffers

        passes.append(
            Pass(
                "deallocate",
                lambda context: deallocate_buffers(
                    context, allow_borrowed_results=options.optimize
                ),
            )
        )
    if options.arena:
        from analysis.arena.driver import allocate_arenas

        passes.append(Pass("allocate-arenas", allocate_arenas))
    if has_cleanup:
        passes.append(Pass("legalize-casts", _legalize_casts))
    return passes


def _simplify_buffer_ops(context: PassContext) -> None:
    from ir.transforms.cleanup import simplify_buffer_ops

    simplify_buffer_ops(context.program.module)


def _legalize_casts(context: PassContext) -> None:
    from ir.transforms.legalize import hide_contradicting_casts

    hide_contradicting_casts(context.program.module)
