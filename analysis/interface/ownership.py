"""The decisions of buffer deallocation that the report cannot recover from the IR."""

from typing import final, override

from ir.core.operation import Operation, Value


@final
class ResultOwner:
    """Describes who frees a buffer that a function returns.

    Unless the caller owns it, the buffer aliases one of `arguments` or `results` (both are indices)
    or, with `may_be_unowned`, memory such as a global.
    """

    def __init__(
        self,
        is_caller_owned: bool,
        arguments: tuple[int, ...] = (),
        results: tuple[int, ...] = (),
        may_be_unowned: bool = False,
    ) -> None:
        self.is_caller_owned = is_caller_owned
        self.arguments = arguments
        self.results = results
        self.may_be_unowned = may_be_unowned

    @override
    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ResultOwner)
            and self.is_caller_owned == other.is_caller_owned
            and self.arguments == other.arguments
            and self.results == other.results
            and self.may_be_unowned == other.may_be_unowned
        )


def needs_ownership_flag(owner: ResultOwner | None) -> bool:
    """Return whether the caller owns a result only on some paths, which needs an `i1` result."""
    return owner is not None and owner.is_caller_owned and owner != ResultOwner(True)


@final
class Ownership:
    """The ownership transfers of a module. An owner is a value responsible for freeing a buffer."""

    def __init__(self) -> None:
        # Whether a deallocation pass has run, even if it freed nothing.
        self.is_deallocated = False
        # The functions that return memrefs in the input. Callers may rely on what those alias.
        self.buffer_functions: set[Operation] = set()
        # The external functions that had tensors and no buffers. A tensor has no address to keep.
        self.tensor_functions: set[Operation] = set()
        # For each function, the owner of each result, or None for a non-memref result.
        self.result_owners: dict[Operation, list[ResultOwner | None]] = {}
        # For each function, placeholders that represent its results in `ownership_successors`.
        self.result_placeholders: dict[Operation, list[Value]] = {}
        # For each owner, the values to which it may transfer its buffer.
        self.ownership_successors: dict[Value, list[Value]] = {}
        # For each op, the owners that no longer own a buffer after it.
        self.released_owners: dict[Operation, list[Value]] = {}

    def record_release(self, op: Operation, owner: Value, successors: list[Value]) -> None:
        """Record that `op` ends the ownership of `owner`, which may pass to `successors`."""
        self.released_owners.setdefault(op, []).append(owner)
        if successors:
            self.ownership_successors.setdefault(owner, []).extend(successors)
