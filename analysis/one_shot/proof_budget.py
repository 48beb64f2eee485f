"""A successful proof does not end a conflict search, so a budget keeps the total time linear."""

from typing import Final, final

from analysis.one_shot.alias_info import OperandInfo

_PROOFS_PER_USE: Final = 16


@final
class ProofBudget:
    """Limits the number of successful proofs to a linear function of the number of operands."""

    def __init__(self, operands: list[OperandInfo], base_budget: int) -> None:
        self._operands = operands
        self._base_budget = base_budget
        self.proof_count = 0

    def is_exhausted(self) -> bool:
        return self.proof_count > self._base_budget + _PROOFS_PER_USE * len(self._operands)
