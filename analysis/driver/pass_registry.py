"""The passes of `oneshot-opt`, by name."""

# A pass is imported only when it runs, to keep start-up fast.
# ruff: noqa: PLC0415

from collections.abc import Callable
from typing import Any, Final, final

from analysis.driver.one_shot_pipeline import run_one_shot_bufferize
from analysis.driver.pass_manager import Pass
from analysis.interface.context import PassContext
from analysis.interface.options import (
    ARENA_MODES,
    MLIR_DEFAULTS,
    OptionError,
    parse_options,
    parse_pass_option,
    split_pass_options,
)
from ir.core.diagnostics import truncate_text

type _Options = dict[str, Any]  # Each value is a `bool` or an `int`.


@final
class _PassInfo:
    """`class_name` names the pass in IR dumps, and `defaults` has each of its options."""

    def __init__(
        self,
        class_name: str,
        function: Callable[[PassContext, _Options], None],
        defaults: _Options | None = None,
        is_function_pass: bool = False,
    ) -> None:
        self.class_name = class_name
        self.function = function
        self.defaults = defaults
        self.is_function_pass = is_function_pass  # Whether MLIR anchors the pass on `func.func`.


def _eliminate_empty_tensors(context: PassContext, options: _Options) -> None:
    from analysis.passes.empty_tensor_elimination import eliminate_empty_tensors

    eliminate_empty_tensors(context)


def _convert_empty_to_alloc_tensor(context: PassContext, options: _Options) -> None:
    from analysis.passes.empty_tensor_elimination import convert_empty_to_alloc_tensor

    convert_empty_to_alloc_tensor(context)


def _drop_equivalent_buffer_results(context: PassContext, options: _Options) -> None:
    from analysis.passes.drop_equivalent_buffer_results import drop_equivalent_buffer_results

    drop_equivalent_buffer_results(context, options["modify-public-functions"])


def _promote_results_to_out_params(context: PassContext, options: _Options) -> None:
    from analysis.passes.buffer_results_to_out_params import promote_buffer_results_to_out_params
    from analysis.passes.deallocation_state import is_deallocated

    was_deallocated = is_deallocated(context)
    has_changed = promote_buffer_results_to_out_params(
        context,
        add_result_attr=options["add-result-attr"],
        hoist_static_allocs=options["hoist-static-allocs"],
        hoist_dynamic_allocs=options["hoist-dynamic-allocs"],
        modify_public_functions=options["modify-public-functions"],
    )
    if was_deallocated and has_changed:
        from analysis.deallocation.driver import update_deallocations

        update_deallocations(context)


def _run_deallocation_pipeline(context: PassContext, options: _Options) -> None:
    from analysis.deallocation.driver import run_deallocation_pipeline

    run_deallocation_pipeline(context, options["private-function-dynamic-ownership"])


def _convert_elementwise_to_linalg(context: PassContext, options: _Options) -> None:
    from analysis.passes.elementwise_to_linalg import convert_elementwise_to_linalg

    convert_elementwise_to_linalg(context)


def _hoist_buffers(context: PassContext, options: _Options) -> None:
    from analysis.passes.buffer_placement import hoist_buffers_to_dominators

    hoist_buffers_to_dominators(context)


def _hoist_buffers_from_loops(context: PassContext, options: _Options) -> None:
    from analysis.passes.buffer_placement import hoist_buffers_from_loops

    hoist_buffers_from_loops(context)


def _promote_buffers_to_stack(context: PassContext, options: _Options) -> None:
    from analysis.passes.buffer_placement import promote_small_buffers

    promote_small_buffers(
        context, options["max-alloc-size-in-bytes"], options["max-rank-of-allocated-memref"]
    )


def _expand_reallocs(context: PassContext, options: _Options) -> None:
    from analysis.deallocation.lowering import expand_reallocs

    expand_reallocs(context, options["emit-deallocs"])


def _simplify_deallocations(context: PassContext, options: _Options) -> None:
    from analysis.deallocation.simplification import simplify_deallocations

    simplify_deallocations(context)


def _lower_deallocations(context: PassContext, options: _Options) -> None:
    from analysis.deallocation.lowering import lower_deallocations

    lower_deallocations(context)


def _convert_bufferization_to_memref(context: PassContext, options: _Options) -> None:
    from analysis.deallocation.lowering import convert_bufferization_to_memref

    convert_bufferization_to_memref(context)


def _pipeline_globals(context: PassContext, options: _Options) -> None:
    from analysis.passes.pipeline_globals import pipeline_globals

    pipeline_globals(context)


def _canonicalize(context: PassContext, options: _Options) -> None:
    from ir.transforms.canonicalize import canonicalize

    canonicalize(context.program.module)


def _eliminate_common_subexpressions(context: PassContext, options: _Options) -> None:
    from ir.transforms.cse import eliminate_common_subexpressions

    eliminate_common_subexpressions(context.program.module)


def _hoist_loop_invariants(context: PassContext, options: _Options) -> None:
    from ir.transforms.licm import hoist_loop_invariants

    hoist_loop_invariants(context.program.module)


_ONE_SHOT_BUFFERIZE: Final = "one-shot-bufferize"
_STATIC_MEMORY_PLANNER: Final = "static-memory-planner-analysis"
_OWNERSHIP_OPTIONS: Final[_Options] = {"private-function-dynamic-ownership": False}
_PASSES: Final[dict[str, _PassInfo]] = {
    "convert-elementwise-to-linalg": _PassInfo(
        "ConvertElementwiseToLinalgPass", _convert_elementwise_to_linalg
    ),
    "eliminate-empty-tensors": _PassInfo("EmptyTensorEliminationPass", _eliminate_empty_tensors),
    "empty-tensor-to-alloc-tensor": _PassInfo(
        "EmptyTensorToAllocTensorPass", _convert_empty_to_alloc_tensor
    ),
    "drop-equivalent-buffer-results": _PassInfo(
        "DropEquivalentBufferResultsPass",
        _drop_equivalent_buffer_results,
        {"modify-public-functions": False},
    ),
    "buffer-results-to-out-params": _PassInfo(
        "BufferResultsToOutParamsPass",
        _promote_results_to_out_params,
        {
            "add-result-attr": False,
            "hoist-static-allocs": False,
            "hoist-dynamic-allocs": False,
            "modify-public-functions": False,
        },
    ),
    "buffer-hoisting": _PassInfo("BufferHoistingPass", _hoist_buffers, is_function_pass=True),
    "buffer-loop-hoisting": _PassInfo(
        "BufferLoopHoistingPass", _hoist_buffers_from_loops, is_function_pass=True
    ),
    "promote-buffers-to-stack": _PassInfo(
        "PromoteBuffersToStackPass",
        _promote_buffers_to_stack,
        {"max-alloc-size-in-bytes": 1024, "max-rank-of-allocated-memref": 1},
        is_function_pass=True,
    ),
    "buffer-deallocation-pipeline": _PassInfo(
        "BufferDeallocationPipeline", _run_deallocation_pipeline, _OWNERSHIP_OPTIONS
    ),
    "expand-realloc": _PassInfo("ExpandReallocPass", _expand_reallocs, {"emit-deallocs": True}),
    "ownership-based-buffer-deallocation": _PassInfo(
        "OwnershipBasedBufferDeallocationPass", _run_deallocation_pipeline, _OWNERSHIP_OPTIONS
    ),
    "buffer-deallocation-simplification": _PassInfo(
        "BufferDeallocationSimplificationPass", _simplify_deallocations
    ),
    "bufferization-lower-deallocations": _PassInfo("LowerDeallocationsPass", _lower_deallocations),
    "convert-bufferization-to-memref": _PassInfo(
        "ConvertBufferizationToMemRefPass", _convert_bufferization_to_memref
    ),
    "mlprogram-pipeline-globals": _PassInfo("MLProgramPipelineGlobalsPass", _pipeline_globals),
    "canonicalize": _PassInfo("Canonicalizer", _canonicalize),
    "cse": _PassInfo("CSE", _eliminate_common_subexpressions),
    "loop-invariant-code-motion": _PassInfo("LoopInvariantCodeMotion", _hoist_loop_invariants),
}
_CLASS_NAMES: Final[dict[str, str]] = {
    _ONE_SHOT_BUFFERIZE: "OneShotBufferizePass",
    _STATIC_MEMORY_PLANNER: "StaticMemoryPlannerAnalysisPass",
    **{name: info.class_name for name, info in _PASSES.items()},
}
PASS_NAMES: Final[tuple[str, ...]] = (_ONE_SHOT_BUFFERIZE, *_PASSES, _STATIC_MEMORY_PLANNER)


def get_mlir_class_name(name: str, mlir_version: int) -> str:
    """Return the name of the pass `name` in the IR dumps and timings of `mlir_version`."""
    class_name = _CLASS_NAMES[name]
    return class_name.removesuffix("Pass") + "Pass" if mlir_version >= 23 else class_name


def is_function_pass(name: str) -> bool:
    return name in _PASSES and _PASSES[name].is_function_pass


def create_pass(name: str, options: str) -> Pass:
    """Return the pass `name`. `options` has mlir-opt's syntax for pass options: `a b=false`."""
    settings = split_pass_options(options)
    if name == _ONE_SHOT_BUFFERIZE:
        parsed_options = parse_options(settings, MLIR_DEFAULTS)
        return Pass(
            name,
            lambda context: run_one_shot_bufferize(context, parsed_options),
            needs_verification=False,  # Its own pipeline verifies the passes that options add.
        )
    if name == _STATIC_MEMORY_PLANNER:
        return _create_static_memory_planner(settings)
    if name not in _PASSES:
        raise OptionError(
            f"unknown pass `{truncate_text(name, 60)}`; there are {', '.join(PASS_NAMES)}"
        )
    info = _PASSES[name]
    values = _parse_pass_options(name, info.defaults or {}, settings)
    return Pass(name, lambda context: info.function(context, values))


def _create_static_memory_planner(settings: dict[str, str]) -> Pass:
    from analysis.arena.static_memory_planner import plan_static_memory

    choices = {"algorithm": ("trivial", "best-fit"), "arena-mode": ARENA_MODES}
    _verify_option_names(_STATIC_MEMORY_PLANNER, tuple(choices), settings)
    for key, value in settings.items():
        if value not in choices[key]:
            raise OptionError(f"option `{key}` must be one of {', '.join(choices[key])}")
    uses_best_fit = settings.get("algorithm") == "best-fit"
    uses_argument = settings.get("arena-mode") == "arg"
    return Pass(
        _STATIC_MEMORY_PLANNER,
        lambda context: plan_static_memory(context.program.module, uses_best_fit, uses_argument),
    )


def _parse_pass_options(name: str, defaults: _Options, settings: dict[str, str]) -> _Options:
    """Return `defaults`, the options of the pass `name`, with `settings` applied."""
    _verify_option_names(name, tuple(defaults), settings)
    return defaults | {
        key: parse_pass_option(key, text, defaults[key]) for key, text in settings.items()
    }


def _verify_option_names(
    name: str, option_names: tuple[str, ...], settings: dict[str, str]
) -> None:
    for key in settings:
        if key not in option_names:
            known = ", ".join(option_names) or "none"
            raise OptionError(
                f"unknown option `{truncate_text(key, 60)}` of `{name}`; it has {known}"
            )
