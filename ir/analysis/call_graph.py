"""The call graph of a module, and bottom-up iteration over it."""

from collections import deque
from collections.abc import Callable
from typing import final

from ir.core import traits
from ir.core.opaque import get_signature, get_symbol_references
from ir.core.operation import Operation, OpOperand
from ir.core.symbols import SymbolTableCollection
from ir.dialects import func
from ir.dialects.common.functions import is_external


def is_direct_call(op: Operation) -> bool:
    """Return whether `op` calls a function that a symbol attribute names."""
    call = op.definition.call
    return call is not None and not call.is_indirect


def get_indirect_callee(op: Operation) -> OpOperand | None:
    """Return the function operand of `op`, if that is an indirect call. Arguments follow it."""
    call = op.definition.call
    return op.get_op_operand(call.callee) if call is not None and call.is_indirect else None


@final
class CallGraph:
    """The functions nested in a root op, and the direct calls between them."""

    def __init__(self, root: Operation, symbols: SymbolTableCollection | None = None) -> None:
        self.functions: list[Operation] = []  # In text order.
        self.callees: dict[Operation, Operation] = {}
        # The possible targets of indirect calls and of unregistered ops.
        self.address_taken: set[Operation] = set()
        # Those that an unregistered op with tensor operands or results refers to.
        self.unknown_tensor_callees: set[Operation] = set()
        self.has_unregistered_ops = False
        self._calls_to: dict[Operation, list[Operation]] = {}
        self._calls_in: dict[Operation, list[Operation]] = {}
        self._callers: dict[Operation, Operation] = {}
        self._symbols = symbols or SymbolTableCollection()
        self._collect_calls(root, root)

    def _collect_calls(self, op: Operation, function: Operation) -> None:
        if op.definition.function is not None:
            self.functions.append(op)
            function = op
        for region in op.regions:
            for block in region.blocks:
                child = block.first
                while child is not None:
                    if child.definition.traits & traits.UNREGISTERED:
                        self.has_unregistered_ops = True
                        self._add_unknown_calls(child, function)
                    if child.regions:
                        self._collect_calls(child, function)
                    elif (call := child.definition.call) is not None and not call.is_indirect:
                        self._add_call(child, call.callee, function)
                    elif child.definition.traits & traits.FUNCTION_REFERENCE:
                        self.address_taken.add(func.resolve_callee(child, self._symbols, "value"))
                    child = child.next

    def _add_unknown_calls(self, op: Operation, caller: Operation) -> None:
        """Record the functions that the unregistered `op`, in `caller`, may call."""
        if not op.op_operands and not op.results and caller.definition.function is None:
            return  # Metadata, such as the declaration of an entry point.
        for reference in get_symbol_references(op):
            callee = self._symbols.lookup(op, reference)
            if callee is not None and callee.definition.function is not None:
                self.address_taken.add(callee)
                if any(type.is_tensor for type in get_signature(op)):
                    self.unknown_tensor_callees.add(callee)

    def _add_call(self, call: Operation, callee_attr: str, caller: Operation) -> None:
        callee = self.callees[call] = func.resolve_callee(call, self._symbols, callee_attr)
        self._callers[call] = caller
        self._calls_to.setdefault(callee, []).append(call)
        self._calls_in.setdefault(caller, []).append(call)

    def get_calls_to(self, function: Operation) -> list[Operation]:
        return self._calls_to.get(function, [])

    def get_calls_in(self, function: Operation) -> list[Operation]:
        return self._calls_in.get(function, [])

    def get_caller(self, call: Operation) -> Operation:
        """Return the function that contains `call`, or the root op if there is none."""
        return self._callers[call]

    def compute_post_order(self) -> list[Operation]:
        """Return all functions, each after its callees, except for calls along a cycle."""
        post_order: list[Operation] = []
        visited: set[Operation] = set()
        # A function is pushed to be visited, and again, below its callees, to be finished.
        stack = self.functions[::-1]
        is_finishing = [False] * len(stack)
        while stack:
            function = stack.pop()
            if is_finishing.pop():
                post_order.append(function)
            elif function not in visited:
                visited.add(function)
                stack.append(function)
                is_finishing.append(True)
                for call in reversed(self.get_calls_in(function)):
                    stack.append(self.callees[call])
                    is_finishing.append(False)
        return post_order

    def compute_sccs(self) -> list[list[Operation]]:
        """Return the strongly connected components, callees first (Kosaraju's algorithm)."""
        components: list[list[Operation]] = []
        unassigned = set(self.functions)
        for start in reversed(self.compute_post_order()):
            if start in unassigned:
                unassigned.remove(start)
                components.append([start])
                for function in components[-1]:
                    callers = dict.fromkeys(
                        [self._callers[call] for call in self.get_calls_to(function)]
                    )
                    components[-1] += [caller for caller in callers if caller in unassigned]
                    unassigned.difference_update(callers)
        return components[::-1]

    def is_cycle(self, component: list[Operation]) -> bool:
        """Return whether the strongly connected `component` contains a recursive call."""
        first = component[0]
        return len(component) > 1 or any(
            self.callees[call] is first for call in self.get_calls_in(first)
        )

    def iterate_to_fixpoint(self, update: Callable[[Operation], bool]) -> None:
        """Call `update` on each function with a body, callees first, until no summary changes.

        `update(function)` returns whether the summary of `function` changed. If so, its callers are
        updated again.
        """
        worklist = deque(
            [candidate for candidate in self.compute_post_order() if not is_external(candidate)]
        )
        queued = set(worklist)
        while worklist:
            function = worklist.popleft()
            queued.remove(function)
            if not update(function):
                continue
            for call in self.get_calls_to(function):
                caller = self._callers[call]
                if caller.definition.function is not None and caller not in queued:
                    queued.add(caller)
                    worklist.append(caller)

    def iterate_across_indirect_calls(self, update: Callable[[Operation], bool]) -> None:
        """Like `iterate_to_fixpoint`, if indirect calls use the summaries of `address_taken`."""
        changed = [True]

        def record_update(function: Operation) -> bool:
            has_changed = update(function)
            changed[0] = changed[0] or (has_changed and function in self.address_taken)
            return has_changed

        while changed[0]:
            changed[0] = False
            self.iterate_to_fixpoint(record_update)

    def find_recursive_functions(self) -> set[Operation]:
        """Return the functions that lie on a cycle of direct calls."""
        return {
            member
            for component in self.compute_sccs()
            if self.is_cycle(component)
            for member in component
        }
