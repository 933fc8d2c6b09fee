"""From epsilons to integer thresholds and back, always rounding toward more privacy.

`decimal` gives correctly rounded exp and ln, so that every platform gets the same integers.
"""

from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from math import ceil, floor

from hushcount.core.tables import Table

_CONTEXT = Context(prec=60, rounding=ROUND_HALF_EVEN, Emin=-999999, Emax=999999, traps=[])
_MILLION = 10**6  # Epsilons have six decimals.


def _decimal(number: Fraction) -> Decimal:
    return _CONTEXT.divide(number.numerator, number.denominator)


def wanted_epsilons(metric: Table) -> tuple[Fraction, Fraction]:
    """A metric's `epsilon_report` and `epsilon_value`."""
    report, value = (
        Fraction(floor(Fraction(repr(metric.number(key, 0.01, 20))) * _MILLION), _MILLION)
        for key in ("epsilon_report", "epsilon_value")
    )
    if report > value:
        metric.fail(
            "epsilon_report",
            "is above epsilon_value, but one report cannot reveal more than all of them; "
            "lower it, or raise epsilon_value",
        )
    return report, value


def exp(epsilon: Fraction) -> Fraction:
    """Just under e ** epsilon."""
    return Fraction(_CONTEXT.exp(_decimal(epsilon))) * (1 - Fraction(1, 10**50))


def epsilon(odds: Fraction, times: int = 1) -> float:
    """times * ln(odds), rounded up to six decimals."""
    return ceil(Fraction(_CONTEXT.ln(_decimal(odds))) * times * _MILLION) / _MILLION


def thresholds(report: Fraction, value: Fraction, symbols: int, scale: int) -> tuple[int, int]:
    """Each stage's chance, out of `scale`, of moving to one given other symbol.

    Moving with chance a and then with b amounts to a + b(1 - symbols * a), and odds of e ** eps
    need 1 / (e ** eps + symbols - 1). Rounding up adds noise.
    """
    permanent = ceil(scale / (exp(value) + symbols - 1))
    first = Fraction(permanent, scale)
    second = (1 / (exp(report) + symbols - 1) - first) / (1 - symbols * first)
    return permanent, max(0, ceil(scale * second))
