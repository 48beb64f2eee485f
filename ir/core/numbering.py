"""Ownership of the `start_index` and `end_index` fields of ops and blocks.

The fields are stored in the IR so that an order query is one integer comparison, but their meaning
depends on the client that assigned them: text order, dominator-tree order, or sparse positions with
gaps for insertions. A client therefore claims a subtree before assigning indices, and passes the
resulting `OpNumbering` to its readers. Each reader calls `assert_current` once, on construction.
"""

from collections.abc import Iterator
from itertools import count
from typing import Final, final

from ir.core.operation import Operation

_EPOCHS: Final[Iterator[int]] = count(1)


@final
class OpNumbering:
    """The claim of `owner` on the indices of `root` and of all ops and blocks nested in `root`."""

    def __init__(self, root: Operation, owner: str, epoch: int) -> None:
        self.root = root
        self.owner = owner
        self.epoch = epoch  # Later numberings have greater epochs.
        self.superseded_by: OpNumbering | None = None

    def find_superseding_numbering(self) -> OpNumbering | None:
        """Return a later numbering of `root`, or of an op that encloses or is nested in `root`."""
        if self.superseded_by is not None:
            return self.superseded_by
        op: Operation | None = self.root
        while op is not None:
            numbering = op.regions[0].numbering
            if numbering is not None and numbering.epoch > self.epoch:
                return numbering
            op = op.parent
        return None

    def assert_current(self) -> None:
        """Raise `AssertionError` if another client has reassigned any index of this numbering."""
        later = self.find_superseding_numbering()
        if later is not None:
            raise AssertionError(
                f"the op numbering of {self.owner} (epoch {self.epoch}) was superseded by that of "
                f"{later.owner} (epoch {later.epoch})"
            )


def claim_numbering(root: Operation, owner: str) -> OpNumbering:
    """Start an epoch in which `owner` assigns the indices of `root`, an op with a region.

    This supersedes every numbering that overlaps `root`, and assigns no index itself. For text
    order, use `ir.core.dominance.number_in_text_order`.
    """
    numbering = OpNumbering(root, owner, next(_EPOCHS))
    op: Operation | None = root
    while op is not None:
        earlier = op.regions[0].numbering
        if earlier is not None and earlier.superseded_by is None:
            earlier.superseded_by = numbering
        op = op.parent
    root.regions[0].numbering = numbering
    return numbering
