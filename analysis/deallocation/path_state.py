"""What the must-free analysis knows about one allocation on one path."""

from typing import NamedTuple, final

from analysis.deallocation.table_indices import ElementPath
from ir.core.operation import Operation, Value
from ir.core.types import I1
from ir.dialects import arith, memref


class Reference(NamedTuple):
    """The allocation is the element at `path` of the table `value`, or `value` if that is empty."""

    value: Value
    path: ElementPath


@final
class PathState:
    def __init__(self) -> None:
        # An ordered set. It includes the base pointers of the allocation.
        self.references: dict[Reference, None] = {}
        self.conditions: dict[Value, bool] = {}  # The known `i1` values.
        self.calls: tuple[Operation, ...] = ()  # The call stack, innermost last.
        # Whether `references` has every alias, and all have the same base pointer.
        self.is_exact = True

    def copy(self) -> PathState:
        state = PathState()
        state.references, state.conditions = self.references.copy(), self.conditions.copy()
        state.calls, state.is_exact = self.calls, self.is_exact
        return state

    def is_alias(self, value: Value) -> bool:
        return Reference(value, ()) in self.references

    def add_alias(self, value: Value) -> None:
        self.references[Reference(value, ())] = None

    def is_stored(self) -> bool:
        return any(reference.path for reference in self.references)

    def get_condition(self, value: Value) -> bool | None:
        constant = arith.get_constant_int(value)
        return self.conditions.get(value) if constant is None else constant != 0

    def evaluate_condition(self, op: Operation) -> bool | None:
        """Return the `i1` result of `op`, or None if its operands do not determine it."""
        definition = op.definition
        if definition is arith.CMPI:
            return self._compare_pointers(op)
        inputs = [self.get_condition(value) for value in op.operands if value.type is I1]
        if definition is arith.XORI:
            return None if None in inputs else inputs[0] != inputs[1]
        if definition is arith.ANDI or definition is arith.ORI:
            absorbing = definition is arith.ORI
            if absorbing in inputs:
                return absorbing
            return None if None in inputs else not absorbing
        if definition is arith.SELECT and inputs[0] is not None:
            return inputs[1] if inputs[0] else inputs[2]
        return None

    def _compare_pointers(self, compare: Operation) -> bool | None:
        if not _is_pointer_comparison(compare):
            return None
        pointers = compare.operands
        alias_count = len([pointer for pointer in pointers if self.is_alias(pointer)])
        if self.is_exact and alias_count:
            return (alias_count == 2) == _tests_equality(compare)
        for other in [use.owner for use in pointers[0].uses if use.owner is not compare]:
            if _is_pointer_comparison(other) and set(other.operands) == set(pointers):
                if other.result in self.conditions:
                    is_same = _tests_equality(other) == _tests_equality(compare)
                    return self.conditions[other.result] == is_same
        return None

    def split_on_comparison(self, compare: Operation) -> list[PathState]:
        """Return a state for each outcome, if `compare` may reveal an alias that is not known."""
        if not _is_pointer_comparison(compare) or self.evaluate_condition(compare) is not None:
            return []
        unknown = [pointer for pointer in compare.operands if not self.is_alias(pointer)]
        if len(unknown) != 1:
            return []
        equal, unequal = self.copy(), self.copy()
        equal.add_alias(unknown[0])
        equal.add_alias(unknown[0].owner.operands[0])
        equal.conditions[compare.result] = _tests_equality(compare)
        unequal.conditions[compare.result] = not _tests_equality(compare)
        return [equal, unequal]

    def assume_condition(self, condition: Value, outcome: bool) -> None:
        """Record that `condition` is `outcome`, and what follows for related logical ops."""
        pending = [(condition, outcome)]
        for value, is_true in pending:
            if self.get_condition(value) is not None:
                continue
            self.conditions[value] = is_true
            op = value.defining_op
            if op is not None and op.definition is (arith.ANDI if is_true else arith.ORI):
                pending += [(operand, is_true) for operand in op.operands]
            elif op is not None and op.definition is arith.XORI:
                for index, operand in enumerate(op.operands):
                    if (other := self.get_condition(op.operands[1 - index])) is not None:
                        pending.append((operand, is_true != other))
            for user in [use.owner for use in value.uses]:
                if len(user.results) == 1 and user.result.type is I1:
                    if (implied := self.evaluate_condition(user)) is not None:
                        pending.append((user.result, implied))


def _is_pointer_comparison(op: Operation) -> bool:
    """Return whether `op` tests two base pointers for equality or inequality."""
    return (
        op.definition is arith.CMPI
        and op.get_enum_keyword("predicate") in ("eq", "ne")
        and all(p.get_defining_op(memref.EXTRACT_ALIGNED_POINTER_AS_INDEX) for p in op.operands)
    )


def _tests_equality(compare: Operation) -> bool:
    return compare.get_enum_keyword("predicate") == "eq"
