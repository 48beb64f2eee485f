"""The state that all passes on one program share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, final

from analysis.interface.copy_causes import CopyCause, MiscompileWarning
from analysis.interface.ownership import Ownership
from analysis.interface.yield_mismatch import YieldMismatch
from ir.core.cloning import OpCloner
from ir.core.op_definition import OpDefinition
from ir.core.operation import Operation
from ir.core.program import Program

if TYPE_CHECKING:
    from analysis.interface.arena_plan import ArenaPlan
    from analysis.interface.bufferizable_op_interface import BufferizableOpInterface


def _reject_model_lookup(
    dialect: str, mlir_version: int
) -> dict[OpDefinition, BufferizableOpInterface]:
    raise AssertionError(f"the context has no `load_models` for the dialect `{dialect}`")


@final
class PassContext:
    """A program, the user's declarations, and the records that passes append for the report."""

    def __init__(
        self,
        program: Program,
        load_models: Callable[
            [str, int], dict[OpDefinition, BufferizableOpInterface]
        ] = _reject_model_lookup,
        declared_models: dict[OpDefinition, BufferizableOpInterface] | None = None,
        buffer_type_names: dict[str, str] | None = None,
    ) -> None:
        """`load_models` returns the built-in models of a dialect in an LLVM release.

        `buffer_type_names` maps each declared tensor-like type to its buffer-like type.
        """
        self.program = program
        self.load_models = load_models
        self.declared_models: dict[OpDefinition, BufferizableOpInterface] = declared_models or {}
        self.buffer_type_names: dict[str, str] = buffer_type_names or {}
        # The cause of each `memref.copy` that a pass creates, and of each forced allocation.
        self.copy_causes: dict[Operation, CopyCause] = {}
        self.ownership = Ownership()
        # The printing options that `--one-shot-bufferize` has received.
        self.print_generic = False
        self.print_debuginfo = False
        self.arena_plan: ArenaPlan | None = None  # Set by the option `arena`.
        self.warnings: list[MiscompileWarning] = []
        # If this is a list, the analysis appends each loop that MLIR rejects, instead of failing.
        self.yield_mismatches: list[YieldMismatch] | None = None
        self.cycle_breakers: list[Callable[[], None]] = []  # Called by `break_cycles`.

    def break_cycles(self) -> None:
        """Make the program and its analyses unusable, so that reference counting frees them.

        This is an optimization: any cycle that remains is left to the garbage collector.
        """
        while self.cycle_breakers:
            self.cycle_breakers.pop()()
        self.program.module.break_cycles()

    def clone(self, cloner: OpCloner | None = None) -> PassContext:
        """Return a context for a copy of the program, without the records of any pass."""
        return PassContext(
            self.program.clone(cloner),
            self.load_models,
            self.declared_models,
            self.buffer_type_names,
        )
