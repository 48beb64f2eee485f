"""The declaration of an op: the single source of its syntax, verification and semantics."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final, override

from ir.core import interfaces
from ir.core.constraints import (
    DROP_HINT,
    KEEP_AS_DISCARDABLE,
    SINGLE,
    Property,
    TypeConstraint,
)
from ir.core.interfaces import (
    CallLike,
    CopyLike,
    FunctionLike,
    GlobalAccess,
    GlobalVariable,
    LoopLike,
    Speculatability,
    ViewLike,
)
from ir.core.op_changes import NewAttr, OpChange
from ir.core.side_tables import TableKey
from ir.core.traits import (
    CONSTANT_LIKE,
    NESTED_EFFECTS,
    PURE,
    REGION_BRANCH,
    TERMINATOR,
)

if TYPE_CHECKING:
    from mypy_extensions import i64

    from ir.core.operation import Operation, OpOperand, Value
    from ir.core.symbols import SymbolTableCollection
    from ir.syntax.directives import Directive

_KNOWN_EFFECT_TRAITS: Final = PURE | NESTED_EFFECTS
_SLOT_COUNT: Final = 512


@final
class ValueGroup:
    """A named group of operands or results."""

    def __init__(self, name: str, constraint: TypeConstraint, index: int, is_result: bool) -> None:
        self.name = name
        self.constraint = constraint
        self.index = index
        self.is_result = is_result
        self.source: ValueGroup | None = None  # The group from which the type is derived.
        self.effects: int = 0  # A union of the memory effects in `ir.core.interfaces`.


@final
class OpDefinition(TableKey):
    """The declaration that all ops with one name share: the counterpart of an ODS record."""

    def __init__(
        self,
        name: str,
        format: str,
        *,
        operands: dict[str, TypeConstraint] | None = None,
        results: dict[str, TypeConstraint] | None = None,
        attrs: dict[str, Property] | None = None,
        regions: tuple[str, ...] = (),
        successors: tuple[str, ...] = (),
        traits: int = 0,
        effects: dict[str, int] | None = None,
        implicit_effects: int = 0,
        counted_effects: int = 0,
        get_counted_copies: Callable[[Operation], list[tuple[OpOperand, Value]]] | None = None,
        speculatability: Speculatability | None = None,
        view: ViewLike | None = None,
        tensor_view: ViewLike | None = None,
        loop: LoopLike | None = None,
        function: FunctionLike | None = None,
        call: CallLike | None = None,
        global_access: GlobalAccess | None = None,
        global_variable: GlobalVariable | None = None,
        copy: CopyLike | None = None,
        handle_results: tuple[str, ...] = (),
        dynamic_sizes: str = "",
        inits: str = "",
        parents: tuple[str, ...] = (),
        terminator: OpDefinition | None = None,
        custom: dict[str, Directive] | None = None,
        verify: Callable[[Operation], None] | None = None,
        verify_signature: Callable[[Operation], None] | None = None,
        verify_symbols: Callable[[Operation, SymbolTableCollection], None] | None = None,
        verify_batch: Callable[[list[Operation]], None] | None = None,
        name_hint: str | Callable[[Value], str] = "",
        argument_hint: Callable[[Value], str] | None = None,
        implicit_regions: Callable[[Operation], Operation] | None = None,
        default_dialect: str = "",
        segments: bool | None = None,
        group_operands: Callable[[Operation], list[int]] | None = None,
        changes: list[OpChange] | None = None,
    ) -> None:
        """Declare an op.

        Args:
            name: The op's name, with its dialect prefix.
            format: The custom syntax (see `ir.syntax.assembly_format`), or "" if there is none.
            operands: The operand groups, in MLIR's order.
            results: The result groups, in MLIR's order.
            attrs: The inherent attributes. Any other attribute is discardable.
            regions: The region names. A last name that ends in `*` is variadic.
            successors: The successor names. A last name that ends in `*` is variadic.
            traits: A union of flags from `ir.core.traits`.
            effects: The memory effects on each named operand or result group. An op that
                declares no effects, and is neither `PURE` nor `NESTED_EFFECTS`, has `UNKNOWN`.
            implicit_effects: The effects that belong to no group, such as a store to a global.
            counted_effects: Further allocation or free effects, on which no pass may rely.
            get_counted_copies: Returns the source and the target of each copy that the op makes
                besides its other effects. Only the report uses them.
            speculatability: The condition under which the op has no undefined behavior.
            view, loop, function, call, global_access, global_variable, copy: The interfaces
                that the op implements; see `ir.core.interfaces`.
            tensor_view: The counterpart of `view` for an op on tensors.
            handle_results: The result groups whose values refer to an operand's buffer, whatever
                their type.
            dynamic_sizes: The operand group that lists the dynamic sizes of the result.
            inits: The group of destination operands, which are tied to the results by index.
            parents: The names of the permitted parent ops. By default, any parent is permitted.
            terminator: The terminator of each block. The syntax omits one without operands.
            custom: The custom directives that `format` names.
            verify: Additional checks, run after the declared constraints and nested ops pass.
            verify_signature: Checks that depend only on types and attributes, and are cached.
            verify_symbols: Checks of the symbols that the op references.
            verify_batch: Checks that run last, once for all ops that share this function.
            name_hint: The printed name of a result.
            argument_hint: The printed name of a block argument.
            implicit_regions: For an op whose regions are derived and not stored, creates a
                detached clone that has them, for the generic form.
            default_dialect: The dialect prefix that directly nested ops may omit.
            segments: Whether the generic form has `operandSegmentSizes`. By default, it does if
                the group sizes are otherwise ambiguous.
            group_operands: Computes the operand group sizes, if they depend on the op's contents
                or the generic form may omit `operandSegmentSizes`.
            changes: The differences between LLVM releases; see `ir.core.op_changes`.
        """
        self.name = name
        # Definitions outlive tables, so no table can assign them distinct slots.
        self.slot_index = hash(name) % _SLOT_COUNT
        self.dialect = name.partition(".")[0]
        self.short_name = name.partition(".")[2]
        self.format = format
        self.operands = _create_groups(operands or {}, False)
        self.results = _create_groups(results or {}, True)
        self.groups: dict[str, ValueGroup] = {
            group.name: group for group in self.operands + self.results
        }
        for group in self.groups.values():
            group.source = self.groups.get(group.constraint.source)
        self.attrs: dict[str, Property] = attrs or {}
        self.required_attrs = [key for key, spec in self.attrs.items() if spec.required]
        self.regions = regions
        self.successors = successors
        self.traits: i64 = traits
        if not (effects or implicit_effects or traits & _KNOWN_EFFECT_TRAITS):
            implicit_effects = interfaces.UNKNOWN
            effects = dict.fromkeys(self.groups, interfaces.UNKNOWN)
        self.implicit_effects: int = implicit_effects
        self.effects: int = implicit_effects  # The union of all effects, except nested ones.
        for group_name, group_effects in (effects or {}).items():
            self.groups[group_name].effects = group_effects
            self.effects |= group_effects
        self.counted_effects: int = self.effects | counted_effects
        self.get_counted_copies = get_counted_copies
        self.is_pure_allocation: bool = self.effects in (
            interfaces.ALLOCATE_HEAP,
            interfaces.ALLOCATE_STACK,
        )
        self.speculatability: Speculatability = speculatability or _infer_speculatability(
            traits, self.effects, loop
        )
        self.view = view
        self.tensor_view = tensor_view
        self.loop = loop
        self.function = function
        self.call = call
        self.global_access = global_access
        self.global_variable = global_variable
        self.copy = copy
        self.handle_results = handle_results
        self.dynamic_sizes = dynamic_sizes
        self.init_group_index: int = self.groups[inits].index if inits else -1
        self.parents = parents
        self.terminator = terminator
        self.custom: dict[str, Directive] = custom or {}
        self.verify = verify
        self.verify_signature = verify_signature
        self.verify_symbols = verify_symbols
        self.verify_batch = verify_batch
        self.name_hint = name_hint
        self.argument_hint = argument_hint
        self.implicit_regions = implicit_regions
        self.default_dialect = default_dialect
        self.variadic_operands = [
            group.index for group in self.operands if group.constraint.arity != SINGLE
        ]
        self.variadic_results = [
            group.index for group in self.results if group.constraint.arity != SINGLE
        ]
        self.group_operands = group_operands
        is_ambiguous = len(self.variadic_operands) > 1 and group_operands is None
        self.has_segment_sizes: bool = is_ambiguous if segments is None else segments
        self.changes: list[OpChange] = list(changes or [])
        for key, spec in self.attrs.items():
            if spec.fallback != KEEP_AS_DISCARDABLE:
                self.changes.append(NewAttr(key, spec.first_version, spec.fallback == DROP_HINT))
        self.compiled_format: list[Directive] | None = None  # Compiled on first use.

    def has_any_trait(self, traits: i64) -> bool:
        """Return whether the op has at least one of the flags in `traits`."""
        return self.traits & traits != 0

    def get_operand_effects(self, operand: OpOperand) -> int:
        """Return the declared memory effects on `operand`, whatever its type."""
        return self.operands[operand.group_index].effects

    @override
    def __repr__(self) -> str:
        return self.name


def _infer_speculatability(traits: int, effects: int, loop: LoopLike | None) -> Speculatability:
    if traits & (TERMINATOR | CONSTANT_LIKE | REGION_BRANCH):
        return Speculatability.ALWAYS
    if loop is not None:
        return Speculatability.IF_STEPS_POSITIVE
    if effects & interfaces.UNKNOWN:
        return Speculatability.NEVER
    return Speculatability.IF_SHAPES_MATCH


def _create_groups(groups: dict[str, TypeConstraint], is_result: bool) -> list[ValueGroup]:
    return [ValueGroup(name, groups[name], n, is_result) for n, name in enumerate(groups)]


def distribute_group_sizes(group_count: int, variadic: list[int], count: int) -> list[int]:
    """Return the group sizes for `count` values: equal for the `variadic` groups, otherwise 1."""
    sizes = [1] * group_count
    for index in variadic:
        sizes[index] = max(count - group_count + len(variadic), 0) // len(variadic)
    return sizes
