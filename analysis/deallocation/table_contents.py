"""The effects of ops on the table elements that hold an allocation, for the must-free analysis."""

from collections.abc import Callable
from itertools import product
from typing import Final, final

from analysis.deallocation.index_keys import (
    DimSize,
    IndexRange,
    LinearKey,
    add_keys,
    evaluate_affine_expr,
    find_induction_range,
    get_constant_range,
    get_subscript_range,
    is_at_most,
    is_enumerated_by,
    multiply_keys,
)
from analysis.deallocation.path_state import PathState, Reference
from analysis.deallocation.table_indices import (
    ElementPath,
    Phase,
    TableIndex,
    compare_index,
    compare_indices,
    forget_values,
)
from analysis.deallocation.tables import get_accessed_table, is_table
from ir.analysis.buffer_view_flow import BufferViewFlow, is_call
from ir.analysis.call_graph import CallGraph
from ir.analysis.casts import skip_casts
from ir.analysis.dynamic_sizes import get_explicit_size
from ir.analysis.side_effects import is_allocation
from ir.analysis.value_numbering import BufferOriginAnalysis
from ir.core.dominance import DominanceInfo
from ir.core.operation import Operation, Value
from ir.core.types import I32, I64, INDEX, MemRefType, Type
from ir.dialects import affine, arith, memref
from ir.dialects.affine_syntax import get_map_attr
from ir.dialects.common.functions import is_external

_MAX_EXPRESSION_DEPTH: Final = 6  # A deeper operand of an index is an opaque term.
_MAX_ENUMERATED_INDICES: Final = 8  # A longer constant range stays symbolic after its loop.


@final
class TableContents:
    """Updates the references of a `PathState` that go through tables.

    Tables and indices are named by their origin, in the outermost caller that defines it.
    """

    def __init__(
        self,
        module: Operation,
        calls: CallGraph,
        flow: BufferViewFlow,
        dominance: DominanceInfo,
        local_tables: set[Value],
    ) -> None:
        """`local_tables` are the values that may be a table that no external caller can reach."""
        self.local_tables = local_tables
        self._calls = calls
        self._flow = flow
        self._dominance = dominance
        self._stores_of_table: dict[Value, list[Operation]] = {}
        self._origins = BufferOriginAnalysis(module, calls)

    # Names.

    def get_origin(self, value: Value, state: PathState) -> Value:
        value = self._get_local_origin(value)
        for call in reversed(state.calls):
            if value.block is self._calls.callees[call].body:
                value = self._get_local_origin(call.op_operands[value.index].value)
        return value

    def _get_local_origin(self, value: Value) -> Value:
        """Return the origin of `value`, unless that is only defined in a nested region."""
        origin, first = self._origins.get_origin(value), value.parent_block.first
        assert first is not None
        is_visible = self._dominance.block_dominates(origin.parent_block, first)
        return origin if is_visible else skip_casts(value)

    def get_key(self, index: object, state: PathState, depth: int = 0) -> object:
        """Return the canonical form of `index`, which is a key of a `TableIndex`."""
        if isinstance(index, IndexRange):
            bounds = [self.get_key(each, state) for each in (index.lower, index.upper, index.step)]
            return None if None in bounds else IndexRange(bounds[0], bounds[1], bounds[2])
        if isinstance(index, LinearKey):
            total: object = 0
            for term, factor in index.terms:
                total = add_keys(total, 1 if term is None else self.get_key(term, state), factor)
            return total
        while True:
            if isinstance(index, DimSize):
                buffer, dim = self.get_origin(index.buffer, state), index.dim
                is_valid = buffer.memref_type.has_rank and 0 <= dim < buffer.memref_type.rank
                index = get_explicit_size(buffer, dim) if is_valid else None
                if index is None:
                    return DimSize(buffer, dim)
            if not isinstance(index, Value):
                return index
            value = self.get_origin(index, state)
            op, constant = value.defining_op, arith.get_constant_int(value)
            if op is None or constant is not None:
                return value if constant is None else constant
            if op.definition is arith.INDEX_CAST and value.type is INDEX:
                index = op.op_operands[0].value
            elif (
                op.definition is memref.DIM
                and (position := arith.get_constant_int(op.op_operands[1].value)) is not None
            ):
                index = DimSize(op.op_operands[0].value, position)
            else:
                key = self._evaluate_arithmetic(op, state, depth + 1)
                return value if key is None else key

    def _evaluate_arithmetic(self, op: Operation, state: PathState, depth: int) -> object:
        """Return the key of the result of `op`, or None unless it is linear in the operands."""
        if depth > _MAX_EXPRESSION_DEPTH or not _is_index_arithmetic(op):
            return None
        keys = [self.get_key(operand, state, depth) for operand in op.operands]
        if op.definition is affine.APPLY:
            return _apply_map(op, keys)[0]
        if op.definition is arith.MULI:
            return multiply_keys(keys[0], keys[1])
        return add_keys(keys[0], keys[1], 1 if op.definition is arith.ADDI else -1)

    def _get_keys(self, access: Operation, state: PathState) -> list[object]:
        keys = [self.get_key(index, state) for index in access.get_operands("indices")]
        return _apply_map(access, keys) if "map" in access.definition.attrs else keys

    def get_paths(self, value: Value, state: PathState) -> list[ElementPath]:
        """Return the paths from `value` to the allocation; the empty one if `value` is an alias."""
        if state.is_alias(value):
            return [()]
        if not is_table(value):
            return []
        table = self.get_origin(value, state)
        return [path for owner, path in state.references if owner is table]

    def add_paths(self, value: Value, paths: list[ElementPath], state: PathState) -> None:
        for path in paths:
            state.references[Reference(self.get_origin(value, state) if path else value, path)] = (
                None
            )

    def rename_arguments(self, state: PathState) -> None:
        """Express the references of `state` in the operands of its innermost call."""
        references, state.references = state.references, {}
        for value, path in references:
            renamed = [
                tuple([index._replace(key=self.get_key(index.key, state)) for index in indices])
                for indices in path
            ]
            self.add_paths(value, [tuple(renamed)], state)

    # Accesses.

    def split_on_load(self, load: Operation, table: Value, state: PathState) -> list[PathState]:
        """Return two states, if `state` leaves open whether `load` reads the allocation's element.

        One assumes that an index of `load` is that of the element, and the other that it is not.
        """
        keys = self._get_keys(load, state)
        for path in self.get_paths(table, state):
            if not path or len(path[0]) != len(keys) or compare_indices(path[0], keys) is not None:
                continue
            for dim, index in enumerate(path[0]):
                if keys[dim] is None or compare_index(index, keys[dim]) is not None:
                    continue
                states = [state.copy(), state.copy()]
                for each in states:
                    assumptions = index.assumptions | {(keys[dim], each is states[0])}
                    indices = list(path[0])
                    indices[dim] = index._replace(assumptions=assumptions)
                    refined: ElementPath = (tuple(indices), *path[1:])
                    each.references = {
                        Reference(value, refined if other == path else other): None
                        for value, other in each.references
                    }
                return states
        return []

    def apply_load(self, load: Operation, table: Value, state: PathState) -> None:
        keys = self._get_keys(load, state)
        for path in self.get_paths(table, state):
            is_same = compare_indices(path[0], keys) if path else False
            if is_same:
                self.add_paths(load.result, [path[1:]], state)
            elif is_same is None:
                state.is_exact = False

    def apply_store(self, store: Operation, table: Value, state: PathState) -> None:
        paths = self.get_paths(store.op_operands[0].value, state)
        self.overwrite_elements(table, self._get_keys(store, state), state)
        access: Operation | None = store
        while paths and access is not None:
            indices = tuple([TableIndex(key) for key in self._get_keys(access, state)])
            paths = [(indices, *path) for path in paths]
            owner = get_accessed_table(access)
            assert owner is not None
            self.add_paths(owner, paths, state)
            access = self._find_enclosing_element(owner, store)

    def _find_enclosing_element(self, table: Value, user: Operation) -> Operation | None:
        """Return a load or store of an element that is still `table` when `user` executes."""
        accesses = self._stores_of_table.get(table)
        if accesses is None:
            accesses = [use.owner for use in table.uses if use.index == 0 and not use.owner.results]
            self._stores_of_table[table] = accesses
        for access in [table.owner, *accesses] if table.defining_op is not None else accesses:
            outer = get_accessed_table(access)
            if outer is None or not self._dominance.dominates(access, user):
                continue
            last = access.parent_block.find_ancestor_op(user)
            if last is not None and all(
                get_accessed_table(use.owner) is outer and use.owner.results
                for use in outer.uses
                if access.start_index < use.owner.start_index < last.end_index
            ):
                return access
        return None

    def overwrite_elements(self, table: Value, keys: list[object] | None, state: PathState) -> None:
        """Remove the references through the element of `table` at `keys`, or through all for None.

        A reference in a local table is removed if it may be overwritten, and any other if it is.
        """
        paths, origin = self.get_paths(table, state), self.get_origin(table, state)
        element_type = table.memref_type.element_type
        for owner, path in list(state.references):
            type: Type = owner.type
            for level, indices in enumerate(path):
                assert isinstance(type, MemRefType)
                type = type.element_type
                is_same = True if keys is None else compare_indices(indices, keys)
                if type is not element_type or is_same is False:
                    continue
                if (
                    level == 0
                    and owner is not origin
                    and not self._may_be_same_table(owner, origin)
                ):
                    continue
                if path[level:] in paths:
                    is_lost = bool(is_same) or owner in self.local_tables
                else:
                    is_lost = owner in self.local_tables and (
                        level == 0 or self._may_be_element(origin, path[level - 1], state)
                    )
                if is_lost:
                    state.references.pop(Reference(owner, path), None)

    def _may_be_same_table(self, first: Value, second: Value) -> bool:
        ops = [first.defining_op, second.defining_op]
        if all(op is not None and (is_allocation(op) or is_call(op)) for op in ops):
            return False
        sources, others = self._flow.resolve_reverse([first]), self._flow.resolve_reverse([second])
        is_loaded = any(value in self._flow.loaded_from for value in sources | others)
        return is_loaded or not sources.isdisjoint(others)

    def _may_be_element(
        self, table: Value, indices: tuple[TableIndex, ...], state: PathState
    ) -> bool:
        """Return whether `table`, which has no reference, may be the element at `indices`."""
        op = table.defining_op
        if op is not None and get_accessed_table(op) is not None:
            return compare_indices(indices, self._get_keys(op, state)) is not False
        return op is None or not (is_allocation(op) or is_call(op))

    # Loops.

    def _find_range(self, loop: Operation, state: PathState) -> tuple[Value, IndexRange] | None:
        """Return the induction variable of `loop` and its values, if `state` has any index."""
        induction = find_induction_range(loop) if state.is_stored() else None
        if induction is None:
            return None
        key = self.get_key(induction[1], state)
        return (induction[0], key) if isinstance(key, IndexRange) else None

    def is_implied_by_range(self, condition: Value, state: PathState) -> bool:
        """Return whether `condition` holds because a range in `state` is not empty."""
        compare = condition.get_defining_op(arith.CMPI)
        predicate = "" if compare is None else compare.get_enum_keyword("predicate")
        if compare is None or predicate not in ("slt", "sgt", "ne") or not state.is_stored():
            return False
        keys = [self.get_key(operand, state) for operand in compare.operands]
        orders = {"slt": [keys], "sgt": [keys[::-1]], "ne": [keys, keys[::-1]]}[predicate]
        return any(
            is_at_most(order[0], index.key.lower) and is_at_most(index.key.upper, order[1])
            for index in _list_indices(state)
            if isinstance(index.key, IndexRange)
            for order in orders
        )

    def enter_loop(self, loop: Operation, state: PathState) -> None:
        """Bind one index that `loop` enumerates to its induction variable."""
        induction = self._find_range(loop, state)
        if induction is None:
            return
        variable, values = induction
        subscripts = self._find_subscripts(variable, state)
        bound: tuple[object, object] | None = None  # The key and the subscript.
        references, state.references = state.references, {}
        for owner, path in references:
            type, levels = owner.type, [list(indices) for indices in path]
            for indices in levels:
                assert isinstance(type, MemRefType)
                type = type.element_type
                for dim, index in enumerate(indices):
                    size = (
                        self.get_key(DimSize(owner, dim), state) if indices is levels[0] else None
                    )
                    for subscript in subscripts.get((type, dim), []):
                        visited = get_subscript_range(subscript, variable, values)
                        if visited is None or index.variable is not None:
                            continue
                        if bound in (None, (index.key, subscript)) and (
                            is_enumerated_by(index.key, visited)
                            or visited == IndexRange(0, size, 1)
                        ):
                            bound = (index.key, subscript)
                            indices[dim] = index._replace(
                                variable=variable, subscript=subscript, phase=Phase.BEFORE
                            )
            state.references[Reference(owner, tuple([tuple(each) for each in levels]))] = None

    def _find_subscripts(
        self, variable: Value, state: PathState
    ) -> dict[tuple[Type, int], list[object]]:
        """Return the keys of the accesses that use `variable`, by element type and dimension."""
        subscripts: dict[tuple[Type, int], list[object]] = {}
        # Each value with the calls that lead to it.
        pending, visited = [(variable, state.calls)], {variable}
        context = PathState()
        for value, calls in pending:
            context.calls = calls
            for use in value.uses:
                op, callee = use.owner, self._calls.callees.get(use.owner)
                derived: list[tuple[Value, tuple[Operation, ...]]] = []
                if op.definition is arith.INDEX_CAST or _is_index_arithmetic(op):
                    derived = [(op.result, calls)]
                elif callee is not None and not is_external(callee):
                    derived = [(callee.body.arguments[use.index], (*calls, op))]
                pending += [each for each in derived if each[0] not in visited]
                visited.update([each[0] for each in derived])
                if (table := get_accessed_table(op)) is not None:
                    for dim, key in enumerate(self._get_keys(op, context)):
                        subscripts.setdefault((table.memref_type.element_type, dim), []).append(key)
        return subscripts

    def finish_iteration(self, loop: Operation, state: PathState) -> None:
        """Make the indices of the iteration of `loop` that ends those of an earlier iteration."""
        induction = self._find_range(loop, state)
        if induction is None:
            return
        variable, values = induction
        replacements: dict[TableIndex, TableIndex] = {}
        for index in _list_indices(state):
            if (visited := get_subscript_range(index.key, variable, values)) is not None:
                replacements[index] = TableIndex(visited, variable, index.key, Phase.AFTER)
            elif index.variable is variable and index.phase is Phase.AT:
                replacements[index] = TableIndex(index.key, variable, index.subscript, Phase.AFTER)
        _replace_indices(state, replacements)


def _is_index_arithmetic(op: Operation) -> bool:
    """Return whether `op` adds, subtracts or multiplies integers that can hold any table index."""
    definition = op.definition
    if definition is arith.ADDI or definition is arith.SUBI or definition is arith.MULI:
        type = op.result.type
        return type is INDEX or type is I32 or type is I64
    return definition is affine.APPLY


def _apply_map(op: Operation, operands: list[object]) -> list[object]:
    """Return the keys of the results of the affine map of `op`, for the keys `operands`."""
    map = get_map_attr(op, "map")
    return [evaluate_affine_expr(expr, operands, map.dim_count) for expr in map.results]


def _list_indices(state: PathState) -> list[TableIndex]:
    """Return the distinct indices in the references of `state`."""
    levels = [indices for _, path in state.references for indices in path]
    return list(dict.fromkeys([index for indices in levels for index in indices]))


def _replace_indices(state: PathState, replacements: dict[TableIndex, TableIndex]) -> None:
    if replacements:
        references, state.references = state.references, {}
        for owner, path in references:
            levels = [tuple([replacements.get(each, each) for each in indices]) for indices in path]
            state.references[Reference(owner, tuple(levels))] = None


def forget_stale_indices(state: PathState, is_stale: Callable[[Value], bool]) -> None:
    if state.is_stored():
        _replace_indices(
            state, {each: forget_values(each, is_stale) for each in _list_indices(state)}
        )


def _list_bound_indices(loop: Operation, state: PathState) -> list[TableIndex]:
    return [
        index
        for index in _list_indices(state)
        if index.variable is not None and index.variable.owner is loop
    ]


def list_iteration_states(loop: Operation, state: PathState) -> list[PathState]:
    """Return a copy of `state` for each phase that the next iteration of `loop` may be in."""
    states = [state.copy()]
    pending = [index for index in _list_bound_indices(loop, state) if index.phase is Phase.BEFORE]
    if pending:
        states.append(state.copy())
        _replace_indices(states[1], {index: index._replace(phase=Phase.AT) for index in pending})
    return states


def list_exit_states(loop: Operation, state: PathState) -> list[PathState]:
    """Return the states in which `loop` may end after `state`: none if an iteration must follow."""
    bound = _list_bound_indices(loop, state)
    if any(index.phase is Phase.BEFORE for index in bound):
        return []
    choices: list[list[object]] = []
    for index in bound:
        values = get_constant_range(index.key)
        is_short = values is not None and not values[_MAX_ENUMERATED_INDICES:]
        choices.append(list(values) if values and is_short else [index.key])
    states: list[PathState] = []
    for keys in product(*choices):
        states.append(state.copy())
        _replace_indices(
            states[-1],
            {
                index: TableIndex(keys[n], assumptions=index.assumptions)
                for n, index in enumerate(bound)
            },
        )
    return states
