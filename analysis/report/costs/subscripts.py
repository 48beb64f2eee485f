"""Derives from the subscripts of an access the order in which loops traverse its buffer.

A traversal order lists the variables of the subscripts, from the most significant one. A variable
is an induction variable, a thread id, or the index of a loop of a linalg op. Offsets and strides
are omitted, so two accesses with equal orders visit their elements in the same sequence. An entry
of any other type stands for a reversed variable, a part of one, or a function of variables.
"""

from math import prod
from typing import Final, final

from analysis.report.costs.sizes import get_arithmetic_kind
from ir.analysis.region_branch import is_defined_in
from ir.core import affine, traits
from ir.core.affine import AffineExpr, AffineMap
from ir.core.opaque import defines_symbol
from ir.core.operation import Operation, Value
from ir.core.types import DYNAMIC
from ir.dialects import arith, linalg

type TraversalOrder = list[object]

_MAX_SUBSCRIPT_SIZE: Final = 64  # The maximum number of values visited per subscript.
_DYNAMIC_STRIDE: Final = 1 << 20  # The estimate that orders the terms of a sum.


@final
class _Term:
    """`stride * ((variable mod modulus) floordiv divisor)`. A `modulus` of 0 is none."""

    def __init__(
        self, variable: object, stride: int = 1, divisor: int = 1, modulus: int = 0
    ) -> None:
        self.variable = variable
        self.stride = stride
        self.divisor = divisor
        self.modulus = modulus

    def get_entry(self) -> object:
        if self.stride > 0 and self.divisor == 1 and not self.modulus:
            return self.variable
        return self.variable, self.stride > 0, self.divisor, self.modulus


def find_enclosing_loop(op: Operation) -> Operation | None:
    """Return the innermost loop or linalg op around `op`."""
    parent = op.parent
    while parent is not None and not (parent.definition.loop or linalg.is_structured(parent)):
        parent = parent.parent
    return parent


def get_map_order(map: AffineMap) -> TraversalOrder:
    """Return the traversal order of the operand of a linalg op whose indexing map is `map`."""
    order: TraversalOrder = []
    if -1 not in map.result_dims:
        order.extend(map.result_dims)
        return order
    operands = [[_Term(loop)] for loop in range(map.dim_count)]
    operands += [[] for _ in range(map.symbol_count)]
    return _create_order([_expand_affine(expr, operands, map.dim_count) for expr in map.results])


def get_access_order(access: Operation) -> TraversalOrder:
    """Return the traversal order of the load or store `access`.

    Thread ids are variables only if there are no others.
    """
    indexed: Operation | None = access
    if "address" in access.definition.groups:
        indexed = access.get_operand("address").defining_op
    if indexed is None or "indices" not in indexed.definition.groups:
        return []
    loop = find_enclosing_loop(access)
    subscripts = [_Expansion(loop).expand(index) for index in indexed.get_operands("indices")]
    map = indexed.attrs.get("map")
    if isinstance(map, AffineMap):
        subscripts = [_expand_affine(expr, subscripts, map.dim_count) for expr in map.results]
    in_loops = [
        [term for term in terms if not _may_be_thread_id(term.variable)] for terms in subscripts
    ]
    return _create_order(in_loops) or _create_order(subscripts)


def get_payload_order(load: Operation, op: Operation) -> TraversalOrder:
    """Return the traversal order of `load` in one execution of the linalg `op` around it."""
    return [entry for entry in get_access_order(load) if varies_in(entry, op)]


def get_variable(entry: object) -> object:
    """Return the variable that the `entry` of a traversal order is, or is derived from."""
    return entry[0] if isinstance(entry, tuple) else entry


def varies_in(entry: object, op: Operation) -> bool:
    """Return whether the `entry` of a traversal order may change in one execution of `op`."""
    variable = get_variable(entry)
    return not isinstance(variable, Value) or is_defined_in(variable, op)


def _create_order(subscripts: list[list[_Term]]) -> TraversalOrder:
    """Sort the terms of each of `subscripts`, and join a quotient with the remainder after it."""
    joined: list[_Term] = []
    for terms in subscripts:
        for term in sorted(terms, key=_get_significance, reverse=True):
            last = joined[-1] if joined else term
            is_remainder = last.variable == term.variable and last.divisor == term.modulus
            if joined and is_remainder and last.stride * term.stride > 0:
                joined[-1] = _Term(term.variable, term.stride, term.divisor, last.modulus)
            else:
                joined.append(term)
    return [term.get_entry() for term in joined]


def _get_significance(term: _Term) -> int:
    return abs(term.stride)


def _scale_terms(terms: list[_Term], factor: int) -> list[_Term]:
    if not factor:
        return []
    return [
        _Term(term.variable, term.stride * factor, term.divisor, term.modulus) for term in terms
    ]


def _divide_terms(terms: list[_Term], kind: str, divisor: int) -> list[_Term]:
    """Return the remainder of the sum of `terms` if `kind` is `mod`, and else the quotient."""
    if not terms:
        return []
    term = terms[0]
    if len(terms) > 1 or term.stride != 1:
        # A hash stands for the sum, since comparing nested sums would take exponential time.
        term = _Term(hex(hash(tuple(_create_order([terms])))))
    if kind == affine.MOD:
        return [_Term(term.variable, 1, term.divisor, term.divisor * divisor)]
    return [_Term(term.variable, 1, term.divisor * divisor, term.modulus)]


def _expand_affine(expr: AffineExpr, operands: list[list[_Term]], dim_count: int) -> list[_Term]:
    if expr.kind == affine.CONSTANT:
        return []
    if not expr.operands:
        return operands[expr.value + (0 if expr.kind == affine.DIM else dim_count)]
    left, right = expr.operands
    terms = _expand_affine(left, operands, dim_count)
    terms = (terms + _expand_affine(right, operands, dim_count))[:_MAX_SUBSCRIPT_SIZE]
    if expr.kind == affine.ADD:
        return terms
    number = right.value if right.kind == affine.CONSTANT else _DYNAMIC_STRIDE
    if expr.kind == affine.MUL:
        return _scale_terms(terms, number)
    return _divide_terms(terms, expr.kind, number)


@final
class _Expansion:
    """Expands one subscript of an access in `loop` into terms. A budget bounds the recursion."""

    def __init__(self, loop: Operation | None) -> None:
        self._loop = loop
        self._budget = _MAX_SUBSCRIPT_SIZE

    def expand(self, value: Value) -> list[_Term]:
        self._budget -= 1
        op, block = value.defining_op, value.parent_block
        if self._budget < 0 or _may_be_thread_id(value):
            return [_Term(value)]
        if op is None:
            is_repeated = block.owner.definition.loop or linalg.is_structured(block.owner)
            return (
                [_Term(value)] if is_repeated or block is not block.parent_region.blocks[0] else []
            )
        if op.definition is linalg.INDEX:
            return [_Term(op.get_int_attr("dim"))]
        if not op.op_operands and not op.regions:
            return []
        terms = self._expand_arithmetic(op, value.index)
        if terms is not None:
            return terms
        if self._loop is not None and not is_defined_in(value, self._loop):
            return []
        is_varying = len(op.regions) > 0 or any(self.expand(item) for item in op.operands)
        return [_Term(value)] if is_varying else []

    def _expand_arithmetic(self, op: Operation, result_index: int) -> list[_Term] | None:
        """Return the terms of a result of `op`, or None if terms do not represent its operation."""
        kind, operands = get_arithmetic_kind(op), op.operands
        map = op.attrs.get("map")
        if op.name == "affine.apply" and isinstance(map, AffineMap):
            expanded = [self.expand(operand) for operand in operands]
            return _expand_affine(map.results[0], expanded, map.dim_count)
        if "static_basis" in op.definition.attrs:
            return self._expand_linearization(op, result_index)
        if kind == "signed-cast" or kind == "unsigned-cast":
            return self.expand(operands[0])
        if not kind:
            return None
        left, right = operands
        if kind == "add" or kind == "subtract":
            return self.expand(left) + _scale_terms(self.expand(right), 1 if kind == "add" else -1)
        if kind == "multiply" and arith.get_constant_int(left) is not None:
            left, right = right, left
        constant = arith.get_constant_int(right)
        if constant is not None and kind.startswith("shift"):
            constant = 1 << min(max(constant, 0), 64)
        if kind == "multiply" or kind == "shift-left":
            terms = self.expand(left) + self.expand(right)
            return _scale_terms(terms, _DYNAMIC_STRIDE if constant is None else constant)
        if constant is None or kind not in (affine.FLOORDIV, affine.MOD, "shift-right"):
            return None
        return _divide_terms(self.expand(left), kind, constant)

    def _expand_linearization(self, op: Operation, result_index: int) -> list[_Term]:
        """Return the terms of a result of `affine.linearize_index` or of its inverse."""
        basis = op.get_int_array("static_basis")
        sizes = [_DYNAMIC_STRIDE if size == DYNAMIC else size for size in basis]
        if "indices" in op.definition.groups:
            terms: list[_Term] = []
            indices = op.get_operands("indices")
            for dim, index in enumerate(indices):
                terms = _scale_terms(terms, sizes[dim - len(indices)]) if dim else []
                terms += self.expand(index)
            return terms
        start = len(sizes) - len(op.results) + result_index
        terms = self.expand(op.op_operands[0].value)
        terms = _divide_terms(terms, affine.FLOORDIV, prod(sizes[start + 1 :]))
        return _divide_terms(terms, affine.MOD, sizes[start]) if result_index else terms


def _may_be_thread_id(value: object) -> bool:
    """Return whether an unknown op passes `value` to its region, or returns it without operands."""
    if not isinstance(value, Value):
        return False
    op = value.owner
    if not op.definition.has_any_trait(traits.UNREGISTERED):
        return False
    return not (defines_symbol(op) if value.defining_op is None else op.op_operands)
