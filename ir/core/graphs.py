"""Non-recursive algorithms on directed graphs."""


def find_strongly_connected_components[T](successors: dict[T, list[T]]) -> list[list[T]]:
    """Return the components of the graph in topological order (Kosaraju's algorithm).

    The nodes are the keys of `successors`; an edge to any other node is ignored. Each component
    starts with the node that a depth-first search from the first key reaches first.
    """
    nodes = list(successors)
    indices = {node: index for index, node in enumerate(nodes)}
    edges = [
        [indices[target] for target in targets if target in indices]
        for targets in successors.values()
    ]
    return [[nodes[index] for index in component] for component in find_component_indices(edges)]


def find_component_indices(successors: list[list[int]]) -> list[list[int]]:
    """Return `find_strongly_connected_components` for the nodes `range(len(successors))`."""
    predecessors: list[list[int]] = [[] for _ in successors]
    next_edge = [-1] * len(successors)  # -1 for a node that the search has not reached.
    post_order: list[int] = []
    stack: list[int] = []
    for start in range(len(successors)):
        if next_edge[start] < 0:
            next_edge[start] = 0
            stack.append(start)
        while stack:
            node = stack[-1]
            targets, index = successors[node], next_edge[node]
            if index == len(targets):
                post_order.append(stack.pop())
                continue
            next_edge[node], target = index + 1, targets[index]
            predecessors[target].append(node)
            if next_edge[target] < 0:
                next_edge[target] = 0
                stack.append(target)
    components: list[list[int]] = []
    is_assigned = [False] * len(successors)
    for start in reversed(post_order):
        if not is_assigned[start]:
            is_assigned[start] = True
            component = [start]
            for node in component:
                for predecessor in predecessors[node]:
                    if not is_assigned[predecessor]:
                        is_assigned[predecessor] = True
                        component.append(predecessor)
            components.append(component)
    return components


def is_cyclic[T](component: list[T], successors: dict[T, list[T]]) -> bool:
    """Return whether `component`, which is strongly connected, contains a cycle."""
    return len(component) > 1 or component[0] in successors[component[0]]


def extend_closure[T](closure: set[T], roots: list[T], edges: dict[T, list[T]]) -> list[T]:
    """Add to `closure` the nodes that are reachable from `roots`, and return the new ones."""
    added: list[T] = []
    pending = roots[:]
    while pending:
        node = pending.pop()
        if node not in closure:
            closure.add(node)
            added.append(node)
            pending += edges.get(node, [])
    return added
