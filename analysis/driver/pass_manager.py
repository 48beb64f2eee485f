"""Passes as values, the loop that runs a list of passes, and the hooks that observe that loop."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from time import perf_counter
from typing import Protocol, final, override

from analysis.interface.context import PassContext
from ir.core.diagnostics import InternalError, IRError
from ir.core.program import Program
from ir.core.verifier import verify_transformed

# A pass function may return False to state that the IR is unchanged.
type PassFunction = Callable[[PassContext], bool | None]


class Stage(StrEnum):
    """A unit of timing. The values label the service's `oneshot_stage_seconds` metric."""

    PARSE = "parse"
    ANALYZE = "analyse"
    REWRITE = "rewrite"
    FINISH = "finish"
    REPORT = "report"
    PRINT = "print"


@final
class Pass:
    """A named transformation of the program in a `PassContext`.

    If `needs_verification`, the verifier checks the result of any pipeline that includes the pass.
    If `is_optimizer_step`, the report's `savings` has a row for `name`. If `preserves_symbols`,
    the pass keeps `Program.symbol_tables` up to date.
    """

    def __init__(
        self,
        name: str,
        function: PassFunction,
        stage: Stage = Stage.FINISH,
        *,
        needs_verification: bool = True,
        is_optimizer_step: bool = False,
        preserves_symbols: bool = False,
    ) -> None:
        self.name = name
        self.stage = stage
        self.needs_verification = needs_verification
        self.is_optimizer_step = is_optimizer_step
        self._preserves_symbols = preserves_symbols
        self._function = function

    def __call__(self, context: PassContext) -> bool:
        """Run the pass on `context`, and return whether the IR may have changed."""
        has_changed = self._function(context) is not False
        if not self._preserves_symbols:
            context.program.invalidate_symbol_tables()
        return has_changed


class PassInstrumentation(Protocol):
    """Observes each pass, like MLIR's class of this name. A hook must not modify the IR.

    It is a protocol, since code that mypyc does not compile cannot subclass a compiled class.
    """

    def run_before_pass(self, current_pass: Pass, context: PassContext) -> None:
        return

    def run_after_pass(self, current_pass: Pass, context: PassContext, has_changed: bool) -> None:
        """Observe the result of `current_pass`. A pass that raises does not reach this hook."""
        return


@final
class StageTimer(PassInstrumentation):
    def __init__(self) -> None:
        self.stage_seconds: dict[str, float] = {}
        self._start_time = perf_counter()

    def record_stage(self, stage: Stage) -> None:
        """Add the time since the previous call, or since construction, to the total of `stage`."""
        now = perf_counter()
        name: str = stage.value
        self.stage_seconds[name] = self.stage_seconds.get(name, 0.0) + now - self._start_time
        self._start_time = now

    @override
    def run_after_pass(self, current_pass: Pass, context: PassContext, has_changed: bool) -> None:
        self.record_stage(current_pass.stage)


def run_passes(
    passes: Sequence[Pass],
    context: PassContext,
    instrumentations: Sequence[PassInstrumentation] = (),
) -> None:
    """Run `passes` in order, and then verify the result if any pass needs verification."""
    run_passes_unverified(passes, context, instrumentations)
    verify_if_needed(passes, context)


def run_passes_unverified(
    passes: Sequence[Pass], context: PassContext, instrumentations: Sequence[PassInstrumentation]
) -> None:
    """Run `passes` in order. As in MLIR, the hooks after a pass run in reverse order."""
    for current_pass in passes:
        for instrumentation in instrumentations:
            instrumentation.run_before_pass(current_pass, context)
        has_changed = current_pass(context)
        for instrumentation in reversed(instrumentations):
            instrumentation.run_after_pass(current_pass, context, has_changed)


def verify_if_needed(passes: Sequence[Pass], context: PassContext) -> None:
    """Verify the program of `context` if any of `passes` needs verification."""
    if any(current_pass.needs_verification for current_pass in passes):
        verify_result(context.program)


def verify_result(program: Program) -> None:
    """Raise `InternalError` if the passes that ran on `program` have produced invalid IR."""
    try:
        verify_transformed(program.module)
    except IRError as error:
        line, column = program.source.get_line_and_column(error.source_offset)
        raise InternalError(
            f"a pass produced invalid IR from {program.source.name}:{line}:{column}: "
            f"{error.message}"
        ) from error
