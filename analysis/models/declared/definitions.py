"""Builds the `OpDefinition` of a declared op, with the interfaces that a built-in op would have."""

from collections.abc import Callable, Sequence
from typing import Final, final

from analysis.models.declared.custom_directives import DeclaredFormat, VerifiedDirective
from analysis.models.declared.roles import has_body, is_slice
from analysis.models.declared.schema import GroupDeclaration, OpDeclaration
from analysis.models.declared.tied_results import verify_tied_operands
from ir.core import constraints, interfaces, traits, types
from ir.core.constraints import Property, TypeConstraint
from ir.core.interfaces import Speculatability, ViewKind, ViewLike
from ir.core.layouts import get_non_reduced_dims
from ir.core.op_definition import OpDefinition
from ir.core.opaque import get_opaque_syntax, get_signature
from ir.core.operation import Operation, OpOperand, Value, get_types
from ir.core.slices import SLICE_ATTRS, SLICE_OPERANDS, verify_mixed_list
from ir.core.types import ShapedType, Type
from ir.core.verifier import get_group_values, require, require_types
from ir.dialects import func
from ir.dialects.common.functions import get_function_type, verify_return

_ARITIES: Final[dict[str, int]] = {
    "one": constraints.SINGLE,
    "optional": constraints.OPTIONAL,
    "many": constraints.VARIADIC,
}
_ATTR_CONSTRAINTS: Final[dict[str, Property]] = {
    "": constraints.ANY_ATTR,
    "i32": constraints.integer_attr_of(types.I32),
    "i64": constraints.I64_ATTR,
    "index": constraints.integer_attr_of(types.INDEX),
    "bool": constraints.BOOL_ATTR,
    "i64_array": constraints.DENSE_I64_ARRAY,
    "unit": constraints.UNIT_ATTR,
    "string": constraints.STRING_ATTR,
    "symbol_name": constraints.SYMBOL_NAME,
}
_UNCONSTRAINED_REGIONS: Final = traits.NO_TERMINATOR | traits.MULTI_BLOCK | traits.OPTIONAL_REGIONS
_BUILTIN_OPS: Final[dict[str, OpDefinition]] = {"function": func.FUNC, "call": func.CALL}


def create_definition(
    name: str,
    declaration: OpDeclaration,
    terminator: OpDefinition | None,
    *,
    on_buffers: bool = False,
) -> OpDefinition:
    """Define the op `name` from `declaration`, to which `roles.apply_role` has been applied.

    With `on_buffers`, `declaration` describes the bufferized op. Raise IRError if its `format`
    has an unsupported directive.
    """
    role = declaration.get("role", "")
    operands, results = declaration.get("operands", []), declaration.get("results", [])
    attr_kinds = dict.fromkeys(declaration.get("attributes", []), "")
    attr_kinds.update(declaration.get("attribute_kinds", {}))
    operand_names = [operand["name"] for operand in operands]
    format = DeclaredFormat(
        declaration.get("format", ""),
        attr_kinds,
        operand_names,
        [result["name"] for result in results],
    )
    attrs = {
        attr_name: constraints.optional_attr(_ATTR_CONSTRAINTS[kind])
        for attr_name, kind in attr_kinds.items()
    }
    for _, attr_name in format.index_lists:
        attrs[attr_name] = constraints.DENSE_I64_ARRAY
    view = _create_view(declaration) if role == "view" else None
    if view is not None and view.kind is ViewKind.SLICE:
        attrs.update(SLICE_ATTRS)
    builtin = _BUILTIN_OPS.get(role)
    if builtin is not None:
        attrs.update(builtin.attrs)
        format.custom.update(builtin.custom)
    inits = declaration.get("inits", [])
    variadic_count = sum([operand.get("count", "one") != "one" for operand in operands])
    verifier = _DeclaredOpVerifier(declaration, format, on_buffers)
    # A pure op on tensors may have buffer operands too, so it keeps the effects on its operands.
    has_effects = declaration.get("pure", False) and role != "view" and not has_body(declaration)
    allocates = role == "copy" or any(result.get("allocates", False) for result in results)
    aliased = {alias["result"] for operand in operands for alias in operand.get("aliases", [])}
    return OpDefinition(
        name,
        format.text,
        # Equal tensor types may bufferize to different layouts, so `same_type_as` does not apply.
        operands=_create_constraints(operands, derives_types=not on_buffers),
        results=_create_constraints(results, derives_types=not on_buffers),
        attrs=attrs,
        regions=(
            tuple([region["name"] for region in declaration.get("regions", [])])
            if builtin is None
            else builtin.regions
        ),
        traits=_get_traits(declaration, on_buffers) if builtin is None else builtin.traits,
        effects=_get_effects(declaration, on_buffers or bool(inits)) if has_effects else None,
        counted_effects=interfaces.ALLOCATE_HEAP if allocates else 0,
        get_counted_copies=_create_copy_finder(declaration),
        speculatability=(None if role in ("return", "yield") else Speculatability.NEVER),
        view=view if on_buffers else None,
        function=None if builtin is None else builtin.function,
        call=None if builtin is None else builtin.call,
        handle_results=tuple([result["name"] for result in results if result["name"] in aliased]),
        inits=inits[0] if len(inits) == 1 else "",
        terminator=terminator,
        custom=format.custom,
        verify=verifier.verify,
        verify_symbols=None if builtin is None else builtin.verify_symbols,
        segments=declaration.get("segment_sizes", variadic_count > 1),
        group_operands=_create_init_counter(declaration),
    )


def _create_view(declaration: OpDeclaration) -> ViewLike:
    kind = ViewKind.SLICE if is_slice(declaration) else ViewKind.BYTE_OFFSET
    return ViewLike(kind, declaration["operands"][0]["name"])


def _get_traits(declaration: OpDeclaration, on_buffers: bool) -> int:
    role, is_pure = declaration.get("role", ""), declaration.get("pure", False)
    if role == "return":
        return func.RETURN.traits
    if role == "yield":
        return traits.YIELD_TRAITS
    if role == "initializer":
        return traits.ISOLATED | traits.MULTI_BLOCK | traits.EXECUTES_ONCE
    if has_body(declaration):
        only_forwards = is_pure and "arguments" not in declaration["regions"][0]
        branch_traits = traits.NESTED_EFFECTS | traits.REGION_BRANCH
        return traits.EXECUTES_ONCE | (branch_traits if only_forwards else 0)
    if declaration.get("regions"):
        structure = 0 if "implicit_terminator" in declaration else _UNCONSTRAINED_REGIONS
        return structure | (traits.NESTED_EFFECTS if is_pure else 0)
    if not is_pure:
        return 0
    has_effects = role == "destination_style" or (on_buffers and role != "view")
    return 0 if has_effects else traits.PURE


def _get_effects(declaration: OpDeclaration, includes_results: bool) -> dict[str, int]:
    """Return the memory effects of the pure op `declaration` on buffers, by group name."""
    effects: dict[str, int] = {}
    for operand in declaration.get("operands", []):
        read = interfaces.READ if operand.get("reads", True) else 0
        write = interfaces.WRITE if operand.get("writes", False) else 0
        effects[operand["name"]] = read | write
    for operand in declaration.get("operands", []):
        if "stored_to" in operand:
            effects[operand["stored_to"]] |= interfaces.WRITE
    for result in declaration.get("results", []):
        if includes_results and result.get("allocates", False):
            effects[result["name"]] = interfaces.ALLOCATE_HEAP | interfaces.WRITE
    return effects


def _create_constraints(
    groups: Sequence[GroupDeclaration], derives_types: bool
) -> dict[str, TypeConstraint]:
    constraints_by_name: dict[str, TypeConstraint] = {}
    for group in groups:
        source = group.get("same_type_as", "") if derives_types else ""
        constraint = constraints.same_type_as(source) if source else constraints.ANY
        if "type" in group:
            constraint = constraints.INDEX
        if "element_type_of" in group:
            constraint = constraints.element_type_of(group["element_type_of"])
        arity = _ARITIES[group.get("count", "one")]
        constraints_by_name[group["name"]] = constraint.with_arity(arity)
    return constraints_by_name


def _create_copy_finder(
    declaration: OpDeclaration,
) -> Callable[[Operation], list[tuple[OpOperand, Value]]] | None:
    """Return the `get_counted_copies` of an op with the role `copy` or a `stored_to` operand."""
    operands = declaration.get("operands", [])
    targets = {n: group["stored_to"] for n, group in enumerate(operands) if "stored_to" in group}
    if declaration.get("role") == "copy":
        targets[0] = declaration["results"][0]["name"]

    def get_copies(op: Operation) -> list[tuple[OpOperand, Value]]:
        """Pair groups of equal size by index. A copy of a tensor is in `left_on_tensors`."""
        pairs: list[tuple[OpOperand, Value]] = []
        for index, name in targets.items():
            sources = op.get_group_operands(index)
            values = get_group_values(op, op.definition.groups[name])
            if len(sources) == len(values):
                pairs += zip(sources, values, strict=True)
            else:
                pairs += [(source, value) for source in sources for value in values]
        return [pair for pair in pairs if _is_buffer_copy(pair[0].value.type, pair[1].type)]

    return get_copies if targets else None


def _is_buffer_copy(source: Type, target: Type) -> bool:
    return (source.is_buffer or target.is_buffer) and not (source.is_tensor or target.is_tensor)


def _create_init_counter(declaration: OpDeclaration) -> Callable[[Operation], list[int]] | None:
    """Return `_count_inputs_and_inits` if `declaration` has variadic inputs and inits."""
    operands = declaration.get("operands", [])
    is_ambiguous = [operand.get("count") for operand in operands] == ["many", "many"]
    if is_ambiguous and declaration.get("inits") == [operands[1]["name"]]:
        return _count_inputs_and_inits
    return None


def _count_inputs_and_inits(op: Operation) -> list[int]:
    """Take one init for each result. Without results, any operand may be an init."""
    operand_count = len(op.op_operands)
    init_count = min(len(op.results), operand_count) or operand_count
    return [operand_count - init_count, init_count]


def get_inits(op: Operation, group_names: list[str]) -> list[OpOperand]:
    """Return the operands of `op` in the groups `group_names`."""
    groups = op.definition.operands
    return [use for use in op.op_operands if groups[use.group_index].name in group_names]


@final
class _DeclaredOpVerifier:
    """Checks the properties of an op that its model and its printer rely on."""

    def __init__(
        self, declaration: OpDeclaration, format: DeclaredFormat, on_buffers: bool
    ) -> None:
        self._declaration = declaration
        self._format = format
        self._on_buffers = on_buffers

    def verify(self, op: Operation) -> None:
        declaration, role = self._declaration, self._declaration.get("role", "")
        syntax = get_opaque_syntax(op)
        if syntax is not None:
            require(syntax.signature == get_signature(op), op, "has other types than its text")
        for directive in self._format.custom.values():
            if isinstance(directive, VerifiedDirective):
                directive.verify(op)
        for group, attr_name in self._format.index_lists:
            verify_mixed_list(op, group, attr_name, len(op.get_int_array(attr_name)))
        if role in _BUILTIN_OPS:
            verify_tied_operands(op)
        if role == "function":
            _verify_function(op)
        elif role == "return":
            _verify_return(op)
        elif role == "view" and is_slice(declaration):
            _verify_slice(op)
        elif role == "destination_style" and not self._on_buffers:
            inits = [use.value for use in get_inits(op, declaration["inits"])]
            if op.results or any(init.type.is_tensor for init in inits):
                require_types(op, op.results, get_types(inits), "result")
        elif has_body(declaration):
            _verify_body(op, declaration["regions"][0].get("arguments", ""))


def _verify_function(op: Operation) -> None:
    assert func.FUNC.verify is not None
    func.FUNC.verify(op)
    if not get_function_type(op).results:
        return
    for block in op.regions[0].blocks:
        last = block.terminator
        if last.definition.has_any_trait(traits.UNREGISTERED) and not last.successors:
            raise last.create_error(f"ends '{op.name}', so declare it with the role `return`")


def _verify_return(op: Operation) -> None:
    if op.parent_block.owner.definition.function is not None:
        verify_return(op)
    else:
        require(not op.op_operands, op, "returns values, so its parent must be a function")


def _verify_slice(op: Operation) -> None:
    source, result = op.op_operands[0].value.type, op.result.type
    if not (isinstance(source, ShapedType) and isinstance(result, ShapedType)):
        raise op.create_error("requires a shaped source and result")
    require(source.has_rank and result.has_rank, op, "requires a ranked source and result")
    for group in SLICE_OPERANDS:
        verify_mixed_list(op, group, f"static_{group}", source.rank)
    kept_dims = get_non_reduced_dims(op.get_int_array("static_sizes"), result.shape)
    require(kept_dims is not None, op, "requires a result with the shape of its sizes")


def _verify_body(op: Operation, argument_group: str) -> None:
    terminator = op.body.terminator
    if not terminator.definition.has_any_trait(traits.RETURN_LIKE):
        raise terminator.create_error(f"ends '{op.name}', so declare it with the role `yield`")
    require_types(terminator, terminator.operands, get_types(op.results), "operand")
    operands = op.get_operands(argument_group) if argument_group else []
    require_types(op, op.body.arguments, get_types(operands), "block argument")
