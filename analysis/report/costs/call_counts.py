"""Computes how often each function executes when each entry point is called once.

An entry point is a function without callers. A public function executes at least once.
"""

from typing import Final, final

from analysis.report.costs.cost_model import (
    MAX_COUNT,
    ONCE,
    Cost,
    collect_like_terms,
    create_sum,
    create_unknown,
)
from analysis.report.costs.execution_counts import ExecutionCounts, is_callable
from analysis.report.costs.sizes import Callers, SizeAnalysis
from analysis.report.function_names import FunctionNames
from ir.core import traits
from ir.core.diagnostics import truncate_text
from ir.core.graphs import extend_closure, find_component_indices
from ir.core.op_definition import OpDefinition
from ir.core.opaque import get_opaque_symbol_name, get_symbol_references
from ir.core.operation import Block, Operation
from ir.core.program import Program
from ir.core.symbols import is_public
from ir.dialects.common.functions import is_external

_MAX_FACTORS: Final = 4  # A call count with more factors is shown as `calls(@f)`.


@final
class CallNode:
    """A node of the call graph. `index` is its position in `CallCounts.nodes`."""

    def __init__(self, op: Operation, index: int) -> None:
        self.op = op
        self.index = index
        self.edges: list[CallEdge] = []
        self.incoming: list[CallEdge] = []
        self.component_index = -1  # Its position in `CallCounts.components`.
        self.is_recursive = False
        self.call_count: Cost = ONCE
        self.callers: Callers | None = None  # Computed on demand.


@final
class CallEdge:
    """`op` invokes `callee`: once if `is_direct`, and otherwise an unknown number of times."""

    def __init__(self, op: Operation, caller: CallNode, callee: CallNode, is_direct: bool) -> None:
        self.op = op
        self.caller = caller
        self.callee = callee
        self.is_direct = is_direct
        # How often the edge is taken in one call of `caller`. Set only if `leaves_component`.
        self.count: Cost = ONCE

    def leaves_component(self) -> bool:
        return self.caller.component_index != self.callee.component_index

    def may_run_concurrently(self) -> bool:
        """Return whether `op` is unknown, and may run `callee` in many threads, like a launch."""
        return self.op.definition.has_any_trait(traits.UNREGISTERED)


def may_call(definition: OpDefinition) -> bool:
    """Return whether an op of `definition` may call a function or take its address."""
    return (
        definition.call is not None
        or definition.has_any_trait(traits.FUNCTION_REFERENCE | traits.UNREGISTERED)
        or "callee" in definition.attrs
    )


def is_indirect_call(op: Operation) -> bool:
    return op.definition.call is not None and op.definition.call.is_indirect


def get_enclosing_callable(op: Operation) -> Operation:
    """Return the function around `op`, or else the outermost op."""
    while (parent := op.parent) is not None:
        op = parent
        if is_callable(op):
            break
    return op


@final
class CallCounts:
    """A weighted call graph. Its nodes are the functions, and the module for top-level code.

    All indirect calls of one function type share a dispatcher node, the first such call, which has
    an edge to each address-taken function of that type.
    """

    def __init__(
        self,
        names: FunctionNames,
        calls: list[Operation],
        program: Program,
        assumed: int,
        while_counts: dict[int, int],
    ) -> None:
        """`calls` holds the ops for which `may_call` is true."""
        self._names = names
        self._assumed = assumed
        self.nodes: list[CallNode] = []
        self.nodes_by_op: dict[Operation, CallNode] = {}
        # The strongly connected components, callers first.
        self.components: list[list[CallNode]] = []
        self.external_calls: list[Operation] = []  # Their callees have no body, and no node.
        self.has_concurrent_calls = False
        self.symbols = program.symbol_tables
        self._add_edges(calls)
        successors = [[edge.callee.index for edge in node.edges] for node in self.nodes]
        for indices in find_component_indices(successors):
            self._add_component([self.nodes[index] for index in indices])
        self.sizes = SizeAnalysis(assumed, self._find_callers)
        self.executions = ExecutionCounts(program.source, self.sizes, while_counts)
        for component in self.components:
            self._count_calls(component)

    def get_caller(self, op: Operation) -> CallNode:
        """Return the node around `op`. A node without edges is created on its first request."""
        node = self._get_or_create_node(get_enclosing_callable(op))
        if node.component_index < 0:
            self._add_component([node])
        return node

    def get_recursion_count(self, component: list[CallNode]) -> Cost:
        """Return how often each function of `component` runs for one call into it."""
        if not component[0].is_recursive:
            return ONCE
        functions = [node.op for node in component if is_callable(node.op)]
        return self._create_unknown("recursion", functions[0])

    def find_concurrent_calls(self, ops: list[Operation]) -> set[Operation]:
        """Return the ops that may run any of `ops` in many threads, through calls."""
        callers = {node: [edge.caller for edge in node.incoming] for node in self.nodes}
        roots = [self.nodes_by_op.get(get_enclosing_callable(op)) for op in ops]
        nodes = extend_closure(set(), [node for node in roots if node is not None], callers)
        return {edge.op for node in nodes for edge in node.incoming if edge.may_run_concurrently()}

    def _get_or_create_node(self, op: Operation) -> CallNode:
        node = self.nodes_by_op.get(op)
        if node is None:
            node = self.nodes_by_op[op] = CallNode(op, len(self.nodes))
            self.nodes.append(node)
        return node

    def _add_edges(self, calls: list[Operation]) -> None:
        dispatchers: dict[str, Operation] = {}  # By function type.
        for op in calls:
            if is_indirect_call(op):
                dispatcher = dispatchers.setdefault(op.op_operands[0].value.type.text, op)
                self._add_edge(op, get_enclosing_callable(op), dispatcher, True)
        for op in calls:
            for reference in get_symbol_references(op):
                callee = self.symbols.lookup(op, reference)
                if callee is None and not is_callable(op):
                    callee = self.symbols.lookup_opaque(op, reference)
                if callee is None or not is_callable(callee) or not callee.regions:
                    continue
                if is_external(callee):
                    self.external_calls.append(op)
                    continue
                if op.definition.has_any_trait(traits.FUNCTION_REFERENCE):
                    if op.result.type.text in dispatchers:
                        self._add_edge(op, dispatchers[op.result.type.text], callee, True)
                    if all(
                        is_indirect_call(use.owner) and use.index == 0 for use in op.result.uses
                    ):
                        continue
                is_direct = "callee" in op.definition.attrs
                self._add_edge(op, get_enclosing_callable(op), callee, is_direct)

    def _add_edge(
        self, op: Operation, caller: Operation, callee: Operation, is_direct: bool
    ) -> None:
        source, target = self._get_or_create_node(caller), self._get_or_create_node(callee)
        edge = CallEdge(op, source, target, is_direct)
        self.has_concurrent_calls = self.has_concurrent_calls or edge.may_run_concurrently()
        source.edges.append(edge)
        target.incoming.append(edge)

    def _add_component(self, component: list[CallNode]) -> None:
        for node in component:
            node.component_index = len(self.components)
        for node in component:
            for edge in node.edges:
                node.is_recursive |= not edge.leaves_component()
        self.components.append(component)

    def _find_callers(self, block: Block) -> Callers | None:
        """Return the direct calls of the non-recursive function whose entry is `block`, if any."""
        function = block.owner
        node = None if function.definition.function is None else self.nodes_by_op.get(function)
        if node is None or node.is_recursive or block is not function.body:
            return None
        if node.callers is None:
            calls = [edge.op for edge in node.incoming if edge.op.definition.call is not None]
            is_complete = len(calls) == len(node.incoming) and not is_public(function)
            node.callers = Callers(calls, is_complete)
        return node.callers if node.callers.calls else None

    def _count_calls(self, component: list[CallNode]) -> None:
        """Set the call count of `component`, after those of its callers."""
        terms: list[Cost] = []
        for node in component:
            for edge in node.incoming:
                if edge.leaves_component():
                    edge.count = self._count_edge(edge)
                    terms.append(edge.count.multiply(edge.caller.call_count))
        count = self._add_counts(component[0].op, terms) if terms else ONCE
        if count.coefficient == 0 and any(is_callable(n.op) and is_public(n.op) for n in component):
            count = ONCE
        count = count.multiply(self.get_recursion_count(component))
        for node in component:
            node.call_count = count

    def _count_edge(self, edge: CallEdge) -> Cost:
        callee = edge.callee.op
        if edge.op.definition.has_any_trait(traits.FUNCTION_REFERENCE) and edge.is_direct:
            return self._create_unknown("calls", callee)  # From a dispatcher node.
        count = self.executions.get_block_count(edge.op.parent_block)
        return count if edge.is_direct else count.multiply(self._create_unknown("calls", callee))

    def _add_counts(self, function: Operation, terms: list[Cost]) -> Cost:
        """Return the sum of `terms`, as the single factor `calls(@f)` unless it is simple."""
        if len(terms) > 1 or terms[0].dynamic_factors:
            terms = collect_like_terms(terms)
        first = terms[0]
        if len(terms) > 1 or len(first.dynamic_factors) > _MAX_FACTORS:
            return create_sum(self._format_factor("calls", function), terms)
        if first.coefficient == 1 and not first.dynamic_factors:
            return ONCE
        return Cost(
            min(first.coefficient, MAX_COUNT),
            first.dynamic_factors,
            first.factor_estimate,
            first.growth,
        )

    def _create_unknown(self, kind: str, function: Operation) -> Cost:
        return create_unknown(self._format_factor(kind, function), self._assumed)

    def _format_factor(self, kind: str, function: Operation) -> str:
        name = "indirect"
        if is_callable(function):
            name = f"@{get_opaque_symbol_name(function) or self._names.get_name(function)}"
        return f"{kind}({truncate_text(name)})"
