"""Pairs the copies of two programs by origin, cause and structure, in linear time.

Each round is a hash join of the copies that are still unpaired, on a weaker key than the last.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from analysis.report.changes.fingerprints import Fingerprint

if TYPE_CHECKING:
    from analysis.report.schema import BufferCost, LayoutFinding

# The features of a copy, as indices into `CopySignature.features`.
_FUNCTION: Final = 0
_CAUSE: Final = 1
_SIZE: Final = 2
_BACKWARD: Final = 3
_FORWARD: Final = 4
_NEIGHBORS: Final = 5
_ATTRIBUTES: Final = 6
_OP: Final = 7
_ORIGIN: Final = 8  # Without line numbers, which any edit of the source file shifts.
_ORIGIN_LINES: Final = 9

type _Key = tuple[int, ...]

# Keys under which two copies belong to the same op.
_STRUCTURAL_KEYS: Final[list[_Key]] = [
    (_FUNCTION, _CAUSE, _SIZE, _BACKWARD, _FORWARD, _ATTRIBUTES, _ORIGIN),
    (_FUNCTION, _CAUSE, _SIZE, _BACKWARD, _ATTRIBUTES, _ORIGIN),
    (_FUNCTION, _CAUSE, _SIZE, _FORWARD, _ATTRIBUTES, _ORIGIN),
    (_FUNCTION, _CAUSE, _SIZE, _BACKWARD, _FORWARD),
    (_FUNCTION, _CAUSE, _SIZE, _BACKWARD),
    (_FUNCTION, _CAUSE, _SIZE, _FORWARD),
    (_CAUSE, _SIZE, _BACKWARD, _FORWARD),  # The function was renamed.
]
# Keys for the copies whose ops have changes both before and after them, or another size.
_SIMILARITY_KEYS: Final[list[_Key]] = [
    (_FUNCTION, _CAUSE, _SIZE, _NEIGHBORS, _ORIGIN, _ORIGIN_LINES),
    (_FUNCTION, _CAUSE, _SIZE, _NEIGHBORS, _ATTRIBUTES, _ORIGIN),
    (_FUNCTION, _CAUSE, _SIZE, _ORIGIN),
    (_FUNCTION, _CAUSE, _BACKWARD, _FORWARD),
    (_FUNCTION, _CAUSE, _SIZE, _OP),
    (_CAUSE, _SIZE, _ORIGIN),  # The op was inlined or outlined.
    (_FUNCTION, _CAUSE, _BACKWARD),
    (_FUNCTION, _CAUSE, _FORWARD),
    (_FUNCTION, _CAUSE, _NEIGHBORS, _ORIGIN),
]
# Keys for an old copy on tensors and a new one on buffers, whose cause is always an explicit copy.
_BUFFERIZATION_KEYS: Final[list[_Key]] = [
    (_FUNCTION, _SIZE, _ORIGIN, _ORIGIN_LINES),
    (_FUNCTION, _SIZE),
    (_FUNCTION, _ORIGIN, _ORIGIN_LINES),  # A loop whose counter is in a buffer has no trip count.
]


@final
class CopySignature:
    """The features by which the copy `entry` is recognized in another program."""

    def __init__(self, entry: BufferCost, fingerprint: Fingerprint) -> None:
        self.entry = entry
        self.is_on_tensors = fingerprint.has_tensors
        origin = entry["origin"]
        frame = None if origin is None else (origin["file"], origin["column"])
        self.features: list[object] = [
            entry["function"],
            entry["code"],
            get_size(entry),
            fingerprint.backward,
            fingerprint.forward,
            fingerprint.neighbors,
            fingerprint.attributes,
            entry["op"],
            (frame, entry["origin_scope"]),
            tuple([caller["line"] for caller in entry["origin_stack"]]),
        ]


@final
class CopySet:
    """The copies of a program, with the slice hashes that identify one op of that program."""

    def __init__(self, copies: list[CopySignature], unique_hashes: set[int]) -> None:
        self.copies = copies
        self.unique_hashes = unique_hashes


def get_size(entry: BufferCost | LayoutFinding) -> tuple[int, ...]:
    """Return the coefficients of the byte count of `entry`, from the constant term upward."""
    size = entry["bytes"]
    return tuple(entry["bytes_by_degree"] or []) if size is None else (size,)


def create_copy_set(
    entries: list[BufferCost], op_offsets: list[int], fingerprints: dict[int, Fingerprint]
) -> CopySet:
    """Return the set of `entries`, whose ops are at the corresponding `op_offsets`."""
    unknown = Fingerprint(0)
    copies = [
        CopySignature(entry, fingerprints.get(offset, unknown))
        for entry, offset in zip(entries, op_offsets, strict=True)
    ]
    counts: dict[int, int] = {}
    for fingerprint in fingerprints.values():
        counts[fingerprint.backward] = counts.get(fingerprint.backward, 0) + 1
    return CopySet(copies, {backward for backward, count in counts.items() if count == 1})


def match_copies(old: CopySet, new: CopySet) -> list[int]:
    """Return the index in `old` of each copy of `new`, or -1 for a copy that `old` lacks."""
    matcher = _Matcher(old.copies, new.copies)
    matcher.join_all(_STRUCTURAL_KEYS, lambda _: True)

    def is_ambiguous(copy: CopySignature) -> bool:
        """Return False if both programs have the op of `copy`: a similar op is then another."""
        backward = copy.features[_BACKWARD]
        return backward not in old.unique_hashes or backward not in new.unique_hashes

    matcher.join_all([(_FUNCTION, _CAUSE, _BACKWARD)], lambda copy: not is_ambiguous(copy))
    matcher.join_all(_SIMILARITY_KEYS, is_ambiguous)
    bufferized = {copy for copy in old.copies if copy.is_on_tensors}
    bufferized.update([copy for copy in new.copies if not copy.is_on_tensors])
    matcher.join_all(_BUFFERIZATION_KEYS, lambda copy: copy in bufferized)
    return matcher.old_indices


def find_unmatched(old: CopySet, old_indices: list[int]) -> list[int]:
    """Return the indices of the copies of `old` that are not in `old_indices`."""
    matched = set(old_indices)
    return [index for index in range(len(old.copies)) if index not in matched]


@final
class _Matcher:
    def __init__(self, old: list[CopySignature], new: list[CopySignature]) -> None:
        self._old = old
        self._new = new
        self.old_indices: list[int] = [-1] * len(new)
        self._new_indices: list[int] = [-1] * len(old)

    def join_all(self, keys: list[_Key], is_eligible: Callable[[CopySignature], bool]) -> None:
        """Pair the eligible copies that agree on one of `keys`, in program order.

        A group with more copies on one side is deferred, since another key may tell which of them
        are the surplus.
        """
        for needs_equal_counts in (True, False):
            for key in keys:
                old_groups = _group_unpaired(self._old, self._new_indices, key, is_eligible)
                if not old_groups:
                    return
                new_groups = _group_unpaired(self._new, self.old_indices, key, is_eligible)
                if not new_groups:
                    return
                for features, new_group in new_groups.items():
                    old_group = old_groups.get(features, [])
                    if len(old_group) == len(new_group) or not needs_equal_counts:
                        for old_index, new_index in zip(old_group, new_group, strict=False):
                            self.old_indices[new_index] = old_index
                            self._new_indices[old_index] = new_index


def _group_unpaired(
    copies: list[CopySignature],
    partners: list[int],
    key: _Key,
    is_eligible: Callable[[CopySignature], bool],
) -> dict[tuple[object, ...], list[int]]:
    groups: dict[tuple[object, ...], list[int]] = {}
    for index, copy in enumerate(copies):
        if partners[index] < 0 and is_eligible(copy):
            groups.setdefault(tuple([copy.features[feature] for feature in key]), []).append(index)
    return groups
