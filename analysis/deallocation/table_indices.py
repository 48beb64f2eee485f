"""Symbolic indices of table elements, for the must-free analysis.

An element that a loop has stored is at *some* index of the loop's range. A later loop over that
range has exactly one iteration for that index, so it is analyzed in three phases: the iterations
before that one, the iteration itself, and those after it.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from analysis.deallocation.index_keys import IndexRange, add_keys, is_at_most, list_key_values
from ir.core.operation import Value


class Phase(Enum):
    BEFORE = auto()
    AT = auto()
    AFTER = auto()


class TableIndex(NamedTuple):
    """An index `key`, which may be an `IndexRange`.

    In a loop that enumerates `key`, `phase` relates it to `subscript`, which is a linear function
    of the induction variable `variable`.
    `assumptions` has other keys, each with whether the path assumes that it equals `key`.
    """

    key: Any
    variable: Value | None = None
    subscript: Any = None
    phase: Phase | None = None
    assumptions: frozenset[tuple[object, bool]] = frozenset()


# The indices in a table, then in the table that is its element, and so on.
type ElementPath = tuple[tuple[TableIndex, ...], ...]


def compare_indices(indices: tuple[TableIndex, ...], keys: list[object]) -> bool | None:
    """Return whether `indices` equal `keys`, or None if that is unknown."""
    if len(indices) != len(keys):
        return None
    outcomes = [compare_index(index, keys[dim]) for dim, index in enumerate(indices)]
    if False in outcomes:
        return False
    return None if None in outcomes else True


def compare_index(index: TableIndex, key: object) -> bool | None:
    if key is None:
        return None
    if key == index.subscript:
        return index.phase is Phase.AT
    if (key, False) in index.assumptions:
        return False
    equal_keys = [index.key] + [other for other, is_equal in index.assumptions if is_equal]
    if key in equal_keys:
        return True
    if index.phase is Phase.AT:
        equal_keys.append(index.subscript)
    return False if any(_are_distinct(each, key) for each in equal_keys) else None


def _are_distinct(known: object, key: object) -> bool:
    """Return whether `known`, which may be an `IndexRange`, cannot equal `key`."""
    if isinstance(known, IndexRange):
        return is_at_most(add_keys(key, 1), known.lower) or is_at_most(known.upper, key)
    return isinstance(add_keys(known, key, -1), int)


def forget_values(index: TableIndex, is_stale: Callable[[Value], bool]) -> TableIndex:
    """Return `index` without the keys that are expressed in a value that `is_stale`."""
    if any(is_stale(value) for value in list_key_values(index.key)):
        index = index._replace(key=None)
    assumptions = [
        each
        for each in index.assumptions
        if not any(is_stale(value) for value in list_key_values(each[0]))
    ]
    return index._replace(assumptions=frozenset(assumptions))
