"""A cache of facts that depend only on an op's signature.

The signature of an op is its definition, its attributes, and the groups and types of its operands
and results. Generated programs repeat few signatures many times.
"""

from typing import TYPE_CHECKING, Final, final

from ir.core.operation import Operation

if TYPE_CHECKING:
    from mypy_extensions import i64

_SLOT_COUNT: Final = 1021  # A prime, so that aligned addresses spread over all slots.
_HASH_MASK: Final = (1 << 48) - 1


@final
class SignatureEntry[T]:
    """What a client has computed for the signature of `op`."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.value: T | None = None


@final
class SignatureCache[T]:
    """Maps signatures to entries. An op must not change after it has been looked up.

    The cache is direct-mapped: a signature evicts any other that hashes to its slot. Attribute
    dictionaries are compared by identity. Both can cause a miss, but never a false hit.
    """

    def __init__(self) -> None:
        self._slots: list[SignatureEntry[T] | None] = []

    def get_entry(self, op: Operation) -> SignatureEntry[T]:
        """Return the entry for the signature of `op`. On a miss, its `op` is `op` itself."""
        code: i64 = id(op.definition) + id(op.attrs)
        for use in op.op_operands:
            code = 31 * (code & _HASH_MASK) + id(use.value.type)
        for result in op.results:
            code = 31 * (code & _HASH_MASK) + id(result.type)
        if not self._slots:
            self._slots = [None] * _SLOT_COUNT
        slot = code % _SLOT_COUNT
        entry = self._slots[slot]
        if entry is None or not _have_same_signature(op, entry.op):
            entry = self._slots[slot] = SignatureEntry(op)
        return entry


def _have_same_signature(op: Operation, other: Operation) -> bool:
    if (
        op.definition is not other.definition
        or op.attrs is not other.attrs
        or len(op.op_operands) != len(other.op_operands)
        or len(op.results) != len(other.results)
    ):
        return False
    for index, use in enumerate(op.op_operands):
        other_use = other.op_operands[index]
        if use.value.type is not other_use.value.type or use.group_index != other_use.group_index:
            return False
    for index, result in enumerate(op.results):
        if result.type is not other.results[index].type:
            return False
    return True
