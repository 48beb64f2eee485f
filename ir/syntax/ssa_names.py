"""Assigns the SSA names that mlir-opt prints, so that CHECK patterns and diffs carry over."""

from typing import TYPE_CHECKING, Final, final

from ir.core.lazy_pattern import LazyPattern
from ir.core.operation import Block, Operation, Region

if TYPE_CHECKING:
    from re import Match

_INVALID_CHARACTER: Final[LazyPattern] = LazyPattern(r"(?a)[^\w$.-]")


def sanitize_name(hint: str) -> str:
    """Return `hint` with the characters that are invalid in an SSA name escaped."""
    name = _INVALID_CHARACTER.sub(_escape_character, hint)
    return "_" + name if hint[:1].isdigit() else name


def _escape_character(match: Match[str]) -> str:
    return "_" if match[0] == " " else match[0].encode(errors="surrogateescape").hex().upper()


def assign_ssa_names(root: Operation) -> None:
    """Set `printed_name` on every value in `root`, as in the custom form."""
    SSANameState(generic=False).assign_names(root)


@final
class _Hint:
    """A name that ops suggest for values."""

    def __init__(self, text: str) -> None:
        self.name = "%" + text
        self.is_in_scope = False
        _, separator, digits = text.rpartition("_")
        # The number at the end of a hint such as `state_0`, which a generated name may equal.
        self.suffix = int(digits) if separator and digits.isdecimal() and len(digits) < 19 else -1


@final
class SSANameState:
    """Assigns `printed_name` to the values of a region, then to those of its nested regions.

    Sibling regions reuse numbers and names. The generic form uses no hints and reuses no numbers.
    """

    def __init__(self, generic: bool) -> None:
        self.block_ids: dict[Block, int] = {}
        # For the generic form: each op's equivalent with its implicit regions materialized.
        self.expanded_ops: dict[Operation, Operation] = {}
        self._generic = generic
        self._next_value = 0
        self._next_argument = 0
        self._number_names: list[str] = []  # `%0`, `%1` and so on, which sibling regions share.
        self._argument_hints: list[_Hint] = []
        self._suffix_texts: list[str] = []
        self._hints: dict[str, _Hint] = {}
        self._has_suffixed_hint = False
        self._hints_in_scope: list[_Hint] = []
        self._suffix_owners: list[_Hint] = []  # For each suffix in scope, the hint that has it.

    def assign_names(self, root: Operation) -> None:
        """Set `printed_name` on the results of `root` and on every value nested in `root`."""
        self._assign_result_names(root)
        self._assign_nested_names(root)

    def _assign_nested_names(self, op: Operation) -> None:
        regions = op.regions[::-1] if self._generic else op.regions
        for region in regions:
            value, argument = self._next_value, self._next_argument
            hint_count, suffix_count = len(self._hints_in_scope), len(self._suffix_owners)
            region_ops = self._assign_region_names(op, region)
            if region_ops is not None:
                if self._generic:
                    region_ops.reverse()
                for region_op in region_ops:
                    self._assign_nested_names(region_op)
            if not self._generic:
                self._next_value, self._next_argument = value, argument
                while len(self._hints_in_scope) > hint_count:
                    self._hints_in_scope.pop().is_in_scope = False
                while len(self._suffix_owners) > suffix_count:
                    self._suffix_owners.pop()

    def _assign_region_names(self, owner: Operation, region: Region) -> list[Operation] | None:
        """Name the values defined directly in `region`, and return any ops that have regions."""
        region_ops: list[Operation] | None = None
        hint = None if self._generic else owner.definition.argument_hint
        for index, block in enumerate(region.blocks):
            if len(region.blocks) > 1:
                self.block_ids[block] = index
            for argument in block.arguments:
                name = "" if hint is None else hint(argument)
                argument.printed_name = (
                    self._allocate_name(name) if name or index else self._allocate_argument_name()
                )
            op = block.first
            while op is not None:
                if op.results:
                    self._assign_result_names(op)
                if op.regions:
                    region_ops = region_ops or []
                    region_ops.append(op)
                elif self._generic and op.definition.implicit_regions is not None:
                    self.expanded_ops[op] = op.definition.implicit_regions(op)
                    region_ops = region_ops or []
                    region_ops.append(self.expanded_ops[op])
                op = op.next
        return region_ops

    def _assign_result_names(self, op: Operation) -> None:
        """Name the results of `op`. Each result with a hint starts a new result group."""
        hint, results = "" if self._generic else op.definition.name_hint, op.results
        start = 0
        for index, result in enumerate(results):
            name = hint(result) if not isinstance(hint, str) else "" if index else hint
            if name or index == 0:
                start = index
                result.printed_name = self._allocate_name(name)
                continue
            group_name = results[start].printed_name.partition("#")[0]
            results[start].printed_name = group_name + "#0"
            result.printed_name = f"{group_name}#{index - start}"

    def _allocate_number(self) -> str:
        if self._next_value == len(self._number_names):
            self._number_names.append("%" + str(self._next_value))
        self._next_value += 1
        return self._number_names[self._next_value - 1]

    def _allocate_argument_name(self) -> str:
        if self._next_argument == len(self._argument_hints):
            self._argument_hints.append(self._get_hint(f"arg{self._next_argument}"))
        self._next_argument += 1
        return self._allocate_unique_name(self._argument_hints[self._next_argument - 1])

    def _allocate_name(self, hint: str) -> str:
        return self._allocate_unique_name(self._get_hint(hint)) if hint else self._allocate_number()

    def _get_hint(self, text: str) -> _Hint:
        hint = self._hints.get(text)
        if hint is None:
            hint = self._hints[text] = _Hint(text)
            if hint.suffix >= 0:
                self._has_suffixed_hint = True
        return hint

    def _allocate_unique_name(self, hint: _Hint) -> str:
        """Return the name of `hint` or, if that is in scope, the name with an unused suffix."""
        if not hint.is_in_scope and not self._is_generated_name(hint):
            hint.is_in_scope = True
            self._hints_in_scope.append(hint)
            return hint.name
        while True:
            suffix = len(self._suffix_owners)
            self._suffix_owners.append(hint)
            if suffix == len(self._suffix_texts):
                self._suffix_texts.append("_" + str(suffix))
            name = hint.name + self._suffix_texts[suffix]
            other = self._hints.get(name[1:]) if self._has_suffixed_hint else None
            if other is None or not other.is_in_scope:
                return name

    def _is_generated_name(self, hint: _Hint) -> bool:
        """Return whether `hint` is the name that a suffix has given to a value in scope."""
        suffix = hint.suffix
        return (
            0 <= suffix < len(self._suffix_owners)
            and self._suffix_owners[suffix].name + self._suffix_texts[suffix] == hint.name
        )
