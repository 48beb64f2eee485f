"""Integer polynomials over run-time factors, in which sizes and loop bounds are evaluated."""

from math import prod
from typing import Final, final

from analysis.report.costs.cost_model import MAX_COUNT, Cost, create_sum

_MAX_TERMS: Final = 8
_MAX_DEGREE: Final = 8


@final
class Polynomial:
    """`terms` maps each product of factors to its coefficient, which is not 0.

    Factors are compared by identity, since two values of a program can have one name.
    """

    def __init__(self, terms: dict[tuple[Cost, ...], int]) -> None:
        self.terms = terms

    def get_constant(self) -> int | None:
        if not self.terms:
            return 0
        return self.terms.get(()) if len(self.terms) == 1 else None

    def add(self, other: Polynomial, scale: int = 1) -> Polynomial:
        """Return `self + scale * other`."""
        terms = dict(self.terms)
        for factors, coefficient in other.terms.items():
            _add_term(terms, factors, scale * coefficient)
        return Polynomial(terms)

    def multiply(self, other: Polynomial) -> Polynomial:
        terms: dict[tuple[Cost, ...], int] = {}
        for left_factors, left in self.terms.items():
            for right_factors, right in other.terms.items():
                _add_term(terms, left_factors + right_factors, left * right)
        return Polynomial(terms)

    def divide_exactly(self, divisor: int) -> Polynomial | None:
        """Return the quotient, or None unless `divisor` divides every coefficient."""
        if any(coefficient % divisor != 0 for coefficient in self.terms.values()):
            return None
        return Polynomial({factors: number // divisor for factors, number in self.terms.items()})

    def is_large(self) -> bool:
        """Return whether the polynomial must be collapsed into one factor to bound its size."""
        for factors, coefficient in self.terms.items():
            if len(factors) > _MAX_DEGREE or (factors and abs(coefficient) > MAX_COUNT):
                return True
        return len(self.terms) > _MAX_TERMS

    def get_lower_estimate(self) -> int:
        """Return the lesser value with all variables at their lower, or at their upper, estimates.

        The variables move together, since those of `%n - %n mod 8` or of a tile's bounds do.
        """
        at_lower = at_upper = 0
        for factors, coefficient in self.terms.items():
            at_lower += coefficient * prod([factor.lower_estimate for factor in factors])
            at_upper += coefficient * prod([factor.get_estimate() for factor in factors])
        return min(at_lower, at_upper)

    def collapse(self, name: str) -> Polynomial:
        """Return the polynomial as one variable, which `name` names."""
        return create_variable(self.to_cost(name), self.get_lower_estimate())

    def to_cost(self, name: str = "") -> Cost:
        """Convert to a `Cost`. A sum becomes one factor, named `name` if that is given.

        The estimate omits subtracted terms: `%upper - %lower` is not 0 just because both have the
        same assumed value. If all terms are subtracted, the estimate is their magnitude. A term
        with a factor that may be negative counts as its largest value.
        """
        constant = self.get_constant()
        if constant is not None:
            return Cost(max(constant, 0))
        for factors, coefficient in self.terms.items():
            if len(self.terms) == len(factors) == coefficient == 1 and not name:
                return factors[0]
        added: list[Cost] = []
        subtracted: list[Cost] = []
        upper_estimate = 0
        for factors in sorted(self.terms, key=len, reverse=True):
            coefficient = self.terms[factors]
            term = Cost(abs(coefficient))
            for factor in factors:
                term = term.multiply(factor)
            (added if coefficient > 0 else subtracted).append(term)
            upper_estimate += max(_get_upper_estimate(factors, coefficient), 0)
        counted = added or subtracted
        excess = upper_estimate - sum([term.get_estimate() for term in counted])
        if len(added) == 1 and not subtracted and not name and excess <= 0:
            return added[0]
        text = " + ".join([term.format_formula() for term in added]) or "0"
        text += "".join([f" - {term.format_formula()}" for term in subtracted])
        return create_sum(name or f"({text})", [*counted, Cost(max(excess, 0))], not subtracted)


def _get_upper_estimate(factors: tuple[Cost, ...], coefficient: int) -> int:
    """Return the largest estimate of `coefficient` times `factors`."""
    lower = upper = coefficient
    for factor in factors:
        least, largest = factor.lower_estimate, factor.get_estimate()
        products = [lower * least, lower * largest, upper * least, upper * largest]
        lower, upper = min(products), max(products)
    return upper


def _add_term(terms: dict[tuple[Cost, ...], int], factors: tuple[Cost, ...], number: int) -> None:
    total = terms.get(factors, 0) + number
    if total:
        terms[factors] = total
    else:
        terms.pop(factors, None)


def create_constant(number: int) -> Polynomial:
    return Polynomial({(): number} if number else {})


def create_variable(factor: Cost, lower_estimate: int) -> Polynomial:
    """Return the variable that ranges from `lower_estimate` to the estimate of the new `factor`."""
    factor.lower_estimate = max(min(lower_estimate, factor.get_estimate()), -MAX_COUNT)
    return Polynomial({(factor,): 1})
