"""`FunctionSummary`: what the analysis of a call needs to know about its callee."""

from typing import Final, final

from analysis.interface.bufferizable_op_interface import ORDERED
from ir.core.types import FunctionType

_NO_INDICES: Final[list[int]] = []
_NO_GROUPS: Final[list[list[int]]] = []


@final
class ArgumentSummary:
    def __init__(self) -> None:
        self.is_read = False
        self.is_written = False
        self.aliasing_results: list[int] = _NO_INDICES  # Sorted. Shared, so never modified.

    def is_equal(self, other: ArgumentSummary) -> bool:
        return (
            self.is_read == other.is_read
            and self.is_written == other.is_written
            and self.aliasing_results == other.aliasing_results
        )


@final
class ResultSummary:
    def __init__(self) -> None:
        self.is_read_only = False
        self.is_constant = False  # Whether it is read-only not merely for lack of a model.
        self.element_order: int = ORDERED

    def is_equal(self, other: ResultSummary) -> bool:
        return (
            self.is_read_only == other.is_read_only
            and self.is_constant == other.is_constant
            and self.element_order == other.element_order
        )


@final
class FunctionSummary:
    """The effects of a function of `type` on its arguments and results. Initially it has none.

    This corresponds to MLIR's `FuncAnalysisState`.
    """

    def __init__(self, type: FunctionType) -> None:
        self.type = type
        self.arguments = [ArgumentSummary() for _ in type.inputs]
        self.results = [ResultSummary() for _ in type.results]
        self.equivalent_argument: dict[int, int] = {}  # By result.
        self.aliasing_result_groups: list[list[int]] = _NO_GROUPS  # Shared, so never modified.

    def widen(self, other: FunctionSummary) -> bool:
        """Join `other` into this summary, except for its equivalences. Return whether it grew."""
        old_count = self._count_effects()
        for argument, other_argument in zip(self.arguments, other.arguments, strict=True):
            argument.is_read |= other_argument.is_read
            argument.is_written |= other_argument.is_written
            argument.aliasing_results = sorted(
                {*argument.aliasing_results, *other_argument.aliasing_results}
            )
        for result, other_result in zip(self.results, other.results, strict=True):
            result.is_read_only |= other_result.is_read_only
            result.is_constant |= other_result.is_constant
            result.element_order = max(result.element_order, other_result.element_order)
        groups = self.aliasing_result_groups
        self.aliasing_result_groups = groups + [
            group for group in other.aliasing_result_groups if group not in groups
        ]
        return self._count_effects() > old_count

    def is_equal(self, other: FunctionSummary) -> bool:
        """Return whether `other`, which is of the same function type, has the same effects."""
        for index, argument in enumerate(self.arguments):
            if not argument.is_equal(other.arguments[index]):
                return False
        for index, result in enumerate(self.results):
            if not result.is_equal(other.results[index]):
                return False
        return (
            self.equivalent_argument == other.equivalent_argument
            and self.aliasing_result_groups == other.aliasing_result_groups
        )

    def _count_effects(self) -> int:
        count = len(self.aliasing_result_groups)
        for argument in self.arguments:
            count += (
                int(argument.is_read) + int(argument.is_written) + len(argument.aliasing_results)
            )
        for result in self.results:
            count += int(result.is_read_only) + int(result.is_constant) + result.element_order
        return count

    def get_access_kind(self, index: int) -> str:
        """Return the value of `bufferization.access` that describes argument `index`."""
        argument = self.arguments[index]
        if argument.is_written:
            return "read-write" if argument.is_read else "write"
        return "read" if argument.is_read else "none"
