"""Represents a cost as a constant coefficient times factors that are known only at run time."""

from typing import Final, final

# The estimate of a run-time value for comparing costs. The report never shows it.
TYPICAL_VALUE: Final = 64
# No run reaches this count. Counts saturate here, so that deep call chains stay cheap to evaluate.
MAX_COUNT: Final[int] = 1 << 64
_MAX_PRODUCT: Final[int] = 1 << 1024  # Below Python's limit on the digits of a printed integer.
_MAX_DEGREE: Final = 16
_MAX_COEFFICIENT: Final = 1e100
_CONSTANT: Final[tuple[float, ...]] = (1.0,)


def saturate(product: int) -> int:
    return product if product < _MAX_PRODUCT else _MAX_PRODUCT


@final
class Cost:
    """`coefficient` times the product of `dynamic_factors`, which are formula texts.

    A factor may be compound, such as `ceildiv(%n, 4)` or `(%n + 8)`. `factor_estimate` is the
    product when each run-time value has the assumed value, and `growth[k]` is the coefficient of
    the product's terms with `k` run-time values. Unless `is_exact`, `growth` is only a bound, so an
    edit can raise the cost and leave `growth` unchanged.
    """

    def __init__(
        self,
        number: int,
        dynamic_factors: tuple[str, ...] = (),
        factor_estimate: int = 1,
        growth: tuple[float, ...] = _CONSTANT,
        is_exact: bool = True,
    ) -> None:
        self.coefficient: int = number if number < _MAX_PRODUCT else _MAX_PRODUCT
        self.dynamic_factors = dynamic_factors if number else ()
        self.factor_estimate: int = saturate(factor_estimate) if dynamic_factors else 1
        self.growth = growth
        self.is_exact = is_exact or not number
        self.lower_estimate = 0  # Of a polynomial's variable: its least value, perhaps negative.

    def multiply(self, other: Cost) -> Cost:
        if other is ONCE:
            return self
        if self is ONCE:
            return other
        number = self.coefficient * other.coefficient
        if not self.dynamic_factors or not other.dynamic_factors:
            cost = self if self.dynamic_factors else other
            return Cost(
                number, cost.dynamic_factors, cost.factor_estimate, cost.growth, cost.is_exact
            )
        growth = [0.0] * min(len(self.growth) + len(other.growth) - 1, _MAX_DEGREE + 1)
        for left_degree, left in enumerate(self.growth):
            for right_degree, right in enumerate(other.growth):
                degree = min(left_degree + right_degree, _MAX_DEGREE)
                growth[degree] = min(growth[degree] + left * right, _MAX_COEFFICIENT)
        estimate = self.factor_estimate * other.factor_estimate
        factors = self.dynamic_factors + other.dynamic_factors
        return Cost(number, factors, estimate, tuple(growth), self.is_exact and other.is_exact)

    def evaluate(self, assumed: int = 0) -> int | None:
        """Return the estimate, or None if there is a run-time factor and `assumed` is 0."""
        return self.get_estimate() if assumed or not self.dynamic_factors else None

    def get_estimate(self) -> int:
        return self.coefficient * self.factor_estimate

    def format_formula(self) -> str:
        if not self.dynamic_factors:
            return str(self.coefficient)
        known = [str(self.coefficient)] if self.coefficient != 1 else []
        return " * ".join([*known, *self.dynamic_factors])

    def get_coefficients(self) -> list[float]:
        """Return the coefficients of the terms with 0, 1, 2... run-time values."""
        scale = float(min(self.coefficient, MAX_COUNT))
        return [min(scale * coefficient, _MAX_COEFFICIENT) for coefficient in self.growth]


ONCE: Final[Cost] = Cost(1)


def create_unknown(text: str, assumed: int, is_exact: bool = True) -> Cost:
    """Return the cost of one run-time value, which `text` names."""
    return Cost(1, (text,), assumed or TYPICAL_VALUE, (0.0, 1.0), is_exact)


def create_factor(
    text: str, estimate: int, coefficients: list[float], is_exact: bool = False
) -> Cost:
    """Return a cost of one factor, which `text` names and which is not a plain run-time value."""
    return Cost(1, (text,), min(estimate, MAX_COUNT), tuple(coefficients), is_exact)


def create_sum(text: str, terms: list[Cost], is_exact: bool = True) -> Cost:
    """Return the sum of `terms` as one factor, which `text` names."""
    coefficients: list[float] = [0.0]
    for term in terms:
        for degree, coefficient in enumerate(term.get_coefficients()):
            if degree == len(coefficients):
                coefficients.append(0.0)
            coefficients[degree] += coefficient
    is_exact = is_exact and all(term.is_exact for term in terms)
    return create_factor(text, sum([term.get_estimate() for term in terms]), coefficients, is_exact)


def create_maximum(text: str, operands: list[Cost]) -> Cost:
    """Return an upper bound on each of `operands` as one factor, which `text` names."""
    rows = [operand.get_coefficients() for operand in operands]
    degrees = range(max([len(row) for row in rows]))
    coefficients = [max([row[degree] for row in rows if degree < len(row)]) for degree in degrees]
    return create_factor(text, max([operand.get_estimate() for operand in operands]), coefficients)


def create_minimum(text: str, operands: list[Cost]) -> Cost:
    """Return the minimum of `operands` as one factor, with the lowest growth among them."""
    rows = [operand.get_coefficients() for operand in operands]
    slowest = min(rows, key=_get_growth_order)
    return create_factor(text, min([operand.get_estimate() for operand in operands]), slowest)


def _get_growth_order(coefficients: list[float]) -> tuple[int, list[float]]:
    return len(coefficients), coefficients[::-1]


def create_quotient(text: str, dividend: Cost, divisor: int, is_exact: bool) -> Cost:
    """Return `dividend / divisor`, rounded up, as one factor. `divisor` must be positive."""
    scale = float(min(divisor, MAX_COUNT))
    coefficients = [coefficient / scale for coefficient in dividend.get_coefficients()]
    estimate = -(-dividend.get_estimate() // divisor)
    return create_factor(text, estimate, coefficients, is_exact and dividend.is_exact)


def collect_like_terms(terms: list[Cost]) -> list[Cost]:
    """Return costs with the same sum as `terms`, of which no two have the same factors."""
    constant = 0
    for term in terms:
        if term.dynamic_factors:
            break
        constant += term.coefficient
    else:
        return [Cost(constant)]
    collected: dict[tuple[tuple[str, ...], int, tuple[float, ...]], int] = {}
    for term in terms:
        if term.coefficient:
            dynamic_factors = (
                tuple(sorted(term.dynamic_factors))
                if len(term.dynamic_factors) > 1
                else term.dynamic_factors
            )
            key = (dynamic_factors, term.factor_estimate, term.growth)
            collected[key] = collected.get(key, 0) + term.coefficient
    return [Cost(number, key[0], key[1], key[2]) for key, number in collected.items()]
