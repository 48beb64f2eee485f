"""Hashes each op by its position in the data flow, independently of names, lines and sizes.

The hashes are comparable only within one process.
"""

from typing import TYPE_CHECKING, Final, final

from analysis.interface.bufferizable_op_interface import has_tensor_semantics
from ir.core.operation import Operation, walk_pre_order

if TYPE_CHECKING:
    from mypy_extensions import i64

_HASH_MASK: Final = (1 << 60) - 1  # mypyc does not box an integer of this width.
_HALF_MASK: Final = (1 << 30) - 1


@final
class Fingerprint:
    """The hashes of one op.

    `backward` covers the op's backward slice, and `forward` its forward slice. An edit leaves the
    first unchanged for the ops before it, and the second for the ops after it.
    """

    def __init__(self, name_hash: int) -> None:
        self.name_hash = name_hash
        self.backward = name_hash
        self.forward = 0
        self.neighbors = name_hash  # The names of the op and of the producers of its operands.
        self.attributes = 0
        self.has_tensors = False  # Whether an operand or a result is a tensor.
        self.results = 0  # Like `backward`, but it also covers what the op's terminators yield.
        self.users = 0  # A sum, since the order of uses is arbitrary.


def compute_fingerprints(module: Operation) -> dict[int, Fingerprint]:
    """Return the fingerprint of each op in `module`, by source offset."""
    ops = walk_pre_order(module)
    fingerprints = {op: Fingerprint(hash(op.name) & _HASH_MASK) for op in ops}
    for op in ops:
        _hash_backward_slice(op, fingerprints)
    # In reverse, also because the ops of an implicit region have the offset of their parent.
    return {op.source_offset: _hash_forward_slice(op, fingerprints) for op in reversed(ops)}


def _hash_backward_slice(op: Operation, fingerprints: dict[Operation, Fingerprint]) -> None:
    """Fill in the fingerprint of `op`, except `forward`. Call this for the ops in pre-order."""
    fingerprint = fingerprints[op]
    for use in op.op_operands:
        owner = fingerprints[use.value.owner]
        operand = _combine(owner.results, use.value.index)
        fingerprint.backward = _combine(fingerprint.backward, operand)
        if use.value.defining_op is not None:
            fingerprint.neighbors = _combine(fingerprint.neighbors, owner.name_hash)
    fingerprint.results = fingerprint.backward
    for attribute in op.attrs.values():
        fingerprint.attributes ^= hash(attribute.text) & _HASH_MASK
    fingerprint.has_tensors = has_tensor_semantics(op)
    if op.next is None and (parent := op.parent) is not None:
        enclosing = fingerprints[parent]
        enclosing.results = _combine(enclosing.results, fingerprint.backward)


def _hash_forward_slice(op: Operation, fingerprints: dict[Operation, Fingerprint]) -> Fingerprint:
    """Return the fingerprint of `op` with `forward`. Call this for the ops in reverse pre-order."""
    fingerprint = fingerprints[op]
    users = fingerprint.users
    if op.next is None and (parent := op.parent) is not None:
        users = (users + fingerprints[parent].users) & _HASH_MASK
    fingerprint.forward = _combine(fingerprint.name_hash, users)
    for use in op.op_operands:
        if use.value.defining_op is not None:
            owner = fingerprints[use.value.defining_op]
            owner.users = (owner.users + _combine(fingerprint.forward, use.index)) & _HASH_MASK
    return fingerprint


def _combine(first: i64, second: i64) -> i64:
    """Hash two 60-bit values. Unlike `hash` of a tuple, this allocates nothing under mypyc."""
    return _mix(_mix(first) ^ second)


def _mix(value: i64) -> i64:
    """Multiply each half of `value` by a 31-bit prime, which cannot overflow, and fold the sum."""
    product = (value & _HALF_MASK) * 2_147_483_629 + (value >> 30) * 1_640_531_513 + 1
    return (product ^ (product >> 31)) & _HASH_MASK
