"""Records why a loop yields another buffer than its iter_arg, which MLIR rejects by default."""

from typing import Final, final

from analysis.interface.copy_causes import Label
from ir.core.diagnostics import IRError

YIELD_NOT_EQUIVALENT: Final = "yield-not-equivalent"  # The code of the finding.


@final
class YieldMismatch:
    """The explanation for one terminator."""

    def __init__(
        self,
        message: str,
        position: int,
        labels: list[tuple[Label, str]],
        notes: list[str],
        advice: str,
    ) -> None:
        self.message = message  # The text of MLIR's error.
        self.position = position  # The source offset of the terminator.
        self.labels = labels  # With their messages. The first is at the yielded value.
        self.notes = notes  # For the terminator's other operands.
        self.advice = advice

    def create_error(self) -> IRError:
        error = IRError(self.message, self.position)
        for label, message in self.labels[1:]:
            error.attach_note(message, label.position)
        hint = "`allow-return-allocs-from-loops` or `optimize` accepts such a loop"
        return error.attach_note(f"{hint}; or {self.advice}", self.labels[0][0].position)
