"""Affine expressions, maps and integer sets."""

from collections.abc import Sequence
from typing import Final, final, override

from ir.core.diagnostics import IRError
from ir.core.interning import INTERN_TABLE, Attribute, intern_attribute
from ir.core.limits import MAX_AFFINE_DEPTH, create_limit_error

CONSTANT: Final = "constant"
DIM: Final = "d"
SYMBOL: Final = "s"
ADD: Final = "+"
MUL: Final = "*"
MOD: Final = "mod"
FLOORDIV: Final = "floordiv"
CEILDIV: Final = "ceildiv"


@final
class AffineExpr:
    """A leaf whose `value` is a constant or a position, or an operator with two `operands`."""

    def __init__(self, kind: str, value: int, operands: tuple[AffineExpr, ...] = ()) -> None:
        self.kind = kind
        self.value = value
        self.operands = operands
        self.depth: int = 0
        self.has_dims: bool = kind == DIM
        for operand in operands:
            self.depth = max(self.depth, operand.depth + 1)
            self.has_dims = self.has_dims or operand.has_dims
        if self.depth > MAX_AFFINE_DEPTH:
            raise create_limit_error("the depth of an affine expression", MAX_AFFINE_DEPTH)

    def is_constant(self, value: int) -> bool:
        return self.kind == CONSTANT and self.value == value

    def evaluate(self, dims: Sequence[int], symbols: Sequence[int] = ()) -> int:
        if self.operands:
            left, right = self.operands
            return apply_operator(
                self.kind, left.evaluate(dims, symbols), right.evaluate(dims, symbols)
            )
        if self.kind == CONSTANT:
            return self.value
        return dims[self.value] if self.kind == DIM else symbols[self.value]

    def substitute(
        self, dims: Sequence[AffineExpr], symbols: Sequence[AffineExpr] = ()
    ) -> AffineExpr:
        if self.operands:
            left, right = self.operands
            return create_binary_expr(
                self.kind, left.substitute(dims, symbols), right.substitute(dims, symbols)
            )
        if self.kind == CONSTANT:
            return self
        return dims[self.value] if self.kind == DIM else symbols[self.value]

    def collect_positions(self, kind: str = DIM) -> set[int]:
        """Return the positions of all leaves of `kind`, which is `DIM` or `SYMBOL`."""
        if self.operands:
            left, right = self.operands
            return left.collect_positions(kind) | right.collect_positions(kind)
        return {self.value} if self.kind == kind else set()

    def format(self, dims: Sequence[str] = (), symbols: Sequence[str] = ()) -> str:
        """Return the text, with the names `dims` for d0, d1, ... and `symbols` for s0, s1, ..."""
        if self.kind == CONSTANT:
            return str(self.value)
        if not self.operands:
            names = dims if self.kind == DIM else symbols
            return names[self.value] if names else f"{self.kind}{self.value}"
        left, right = self.operands
        if self.kind == MUL and right.is_constant(-1):
            return "-" + left._format_parenthesized(dims, symbols)
        if self.kind != ADD:
            left_text = left._format_parenthesized(dims, symbols)
            return f"{left_text} {self.kind} {right._format_parenthesized(dims, symbols)}"
        head = left.format(dims, symbols)
        if right.kind == CONSTANT and right.value < 0:
            return f"{head} - {-right.value}"
        if right.kind == MUL and right.operands[1].kind == CONSTANT:
            term, factor = right.operands[0], right.operands[1].value
            if factor < -1:
                return f"{head} - {term._format_parenthesized(dims, symbols)} * {-factor}"
            if factor == -1:
                tail = (
                    term._format_parenthesized(dims, symbols)
                    if term.kind == ADD
                    else term.format(dims, symbols)
                )
                return f"{head} - {tail}"
        return f"{head} + {right.format(dims, symbols)}"

    def _format_parenthesized(self, dims: Sequence[str], symbols: Sequence[str]) -> str:
        text = self.format(dims, symbols)
        return f"({text})" if self.operands else text

    @override
    def __repr__(self) -> str:
        return self.format()


def create_constant_expr(value: int) -> AffineExpr:
    return AffineExpr(CONSTANT, value)


def create_dim_expr(position: int) -> AffineExpr:
    return AffineExpr(DIM, position)


def create_symbol_expr(position: int) -> AffineExpr:
    return AffineExpr(SYMBOL, position)


def apply_operator(kind: str, left: int, right: int) -> int:
    if kind == ADD:
        return left + right
    if kind == MUL:
        return left * right
    if kind == MOD:
        return left % right
    return left // right if kind == FLOORDIV else -(-left // right)


def create_binary_expr(kind: str, left: AffineExpr, right: AffineExpr) -> AffineExpr:
    """Create `left kind right`. As in MLIR, constants are folded and moved to the right."""
    is_commutative = kind in (ADD, MUL)
    if left.kind == CONSTANT and right.kind == CONSTANT and (is_commutative or right.value > 0):
        folded = apply_operator(kind, left.value, right.value)
        if abs(folded) < 1 << 63:  # The syntax has no literal for -2^63.
            return create_constant_expr(folded)
        return AffineExpr(kind, 0, (left, right))
    if is_commutative and (left.kind == CONSTANT or (right.has_dims and not left.has_dims)):
        left, right = right, left
    if right.has_dims and kind != ADD:
        raise IRError(f"non-affine expression: `{kind}` needs a constant or symbolic operand")
    if right.is_constant(0 if kind == ADD else 1):
        return create_constant_expr(0) if kind == MOD else left
    if kind == MUL and right.is_constant(0):
        return right
    if is_commutative and left.kind == kind and left.operands[1].kind == CONSTANT:
        inner, factor = left.operands
        if right.kind != CONSTANT:
            return create_binary_expr(kind, create_binary_expr(kind, inner, right), factor)
        merged = create_binary_expr(kind, factor, right)
        if merged.kind == CONSTANT:
            return create_binary_expr(kind, inner, merged)
    if kind == ADD and left.kind == right.kind == DIM and left.value > right.value:
        left, right = right, left
    return AffineExpr(kind, 0, (left, right))


def subtract_exprs(left: AffineExpr, right: AffineExpr) -> AffineExpr:
    return create_binary_expr(ADD, left, create_binary_expr(MUL, right, create_constant_expr(-1)))


@final
class AffineMap(Attribute):
    def __init__(
        self, text: str, dim_count: int, symbol_count: int, results: tuple[AffineExpr, ...]
    ) -> None:
        super().__init__(text)
        self.parts = []
        self.dim_count = dim_count
        self.symbol_count = symbol_count
        self.results = results
        # The dimension position of each result, or -1 if the result is not a plain dimension.
        self.result_dims: tuple[int, ...] = tuple(
            [result.value if result.kind == DIM else -1 for result in results]
        )
        self.is_identity: bool = self.result_dims == tuple(range(dim_count))

    def evaluate(self, operands: Sequence[int]) -> list[int]:
        """Apply the map to `operands`: the dimension values followed by the symbol values."""
        symbols = operands[self.dim_count :]
        return [result.evaluate(operands, symbols) for result in self.results]

    def is_projected_permutation(self) -> bool:
        if self.is_identity:
            return True
        return -1 not in self.result_dims and len(set(self.result_dims)) == len(self.result_dims)

    def is_permutation(self) -> bool:
        return len(self.results) == self.dim_count and self.is_projected_permutation()


@final
class IntegerSet(Attribute):
    """Each constraint is a pair `(expr, is_equality)`, meaning `expr == 0` or `expr >= 0`."""

    def __init__(
        self,
        text: str,
        dim_count: int,
        symbol_count: int,
        constraints: list[tuple[AffineExpr, bool]],
    ) -> None:
        super().__init__(text)
        self.parts = []
        self.dim_count = dim_count
        self.symbol_count = symbol_count
        self.constraints = constraints


_DIM_LISTS: Final[list[str]] = [", ".join([f"d{n}" for n in range(size)]) for size in range(10)]


def _format_dims_and_symbols(dim_count: int, symbol_count: int) -> str:
    if dim_count < len(_DIM_LISTS):
        dims = _DIM_LISTS[dim_count]
    else:
        dims = ", ".join([f"d{n}" for n in range(dim_count)])
    if not symbol_count:
        return f"({dims})"
    symbols = ", ".join([f"s{n}" for n in range(symbol_count)])
    return f"({dims})[{symbols}]"


def get_affine_map(dim_count: int, symbol_count: int, results: Sequence[AffineExpr]) -> AffineMap:
    body = ", ".join([result.format() for result in results])
    text = f"affine_map<{_format_dims_and_symbols(dim_count, symbol_count)} -> ({body})>"
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, AffineMap):
        return interned
    return intern_attribute(AffineMap(text, dim_count, symbol_count, tuple(results)))


_MAX_PROJECTIONS: Final = 256
_PROJECTIONS: Final[dict[tuple[int, tuple[int, ...]], AffineMap]] = {}


def get_projection_map(dim_count: int, dim_positions: Sequence[int]) -> AffineMap:
    """Return the map from `dim_count` dimensions to the dimensions at `dim_positions`."""
    key = (dim_count, tuple(dim_positions))
    projection = _PROJECTIONS.get(key)
    if projection is None:
        if len(_PROJECTIONS) == _MAX_PROJECTIONS:
            _PROJECTIONS.clear()
        results = [create_dim_expr(position) for position in dim_positions]
        projection = _PROJECTIONS[key] = get_affine_map(dim_count, 0, results)
    return projection


def invert_permutation(permutation: Sequence[int]) -> list[int]:
    """Return, for each number below `len(permutation)`, its index in `permutation`."""
    inverse = [0] * len(permutation)
    for index, number in enumerate(permutation):
        inverse[number] = index
    return inverse


_IDENTITIES: Final[dict[int, AffineMap]] = {}  # By rank, so bounded by `MAX_RANK`.


def get_identity_map(rank: int) -> AffineMap:
    identity = _IDENTITIES.get(rank)
    if identity is None:
        identity = _IDENTITIES[rank] = get_projection_map(rank, range(rank))
    return identity


def get_integer_set(
    dim_count: int, symbol_count: int, constraints: list[tuple[AffineExpr, bool]]
) -> IntegerSet:
    constraints = constraints or [(create_constant_expr(0), True)]
    body = ", ".join(
        [expr.format() + (" == 0" if is_equality else " >= 0") for expr, is_equality in constraints]
    )
    text = f"affine_set<{_format_dims_and_symbols(dim_count, symbol_count)} : ({body})>"
    interned = INTERN_TABLE.get(text)
    if isinstance(interned, IntegerSet):
        return interned
    return intern_attribute(IntegerSet(text, dim_count, symbol_count, constraints))
