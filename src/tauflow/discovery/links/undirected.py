"""Find the signals that move together within one sample, given all the others."""

import math
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.discovery.links.regression import inflation, surprise

_MOST_PARTNERS = 12


class Partner(NamedTuple):
    correlation: float  # Partial.
    surprise: float


def partners(errors: Floats, bar: float) -> list[dict[int, Partner]]:
    """Regress each signal's errors on a few others'. A pair must choose each other.

    ``errors`` have shape ``(signals, rows)``, and are zero where a row was not scored.
    """
    count, scored = len(errors), errors != 0
    price, products = math.log(max(math.comb(count, 2), 1)), errors @ errors.T
    chosen = [_chosen(errors, products, k, int(scored[k].sum()), bar + price) for k in range(count)]
    return [
        {
            other: min(found, chosen[other][k], key=lambda each: each.surprise)._replace(
                surprise=min(found.surprise, chosen[other][k].surprise) - price
            )
            for other, found in own.items()
            if k in chosen[other]
        }
        for k, own in enumerate(chosen)
    ]


def _chosen(
    errors: Floats, products: Floats, own: int, rows: int, bar: float
) -> dict[int, Partner]:
    """Add partners while they seem to help, and then drop those that the others explain."""
    left, kept = products.copy(), list[int]()
    while len(kept) < min(_MOST_PARTNERS, rows // 10):
        squares = left[own] ** 2 / (left.diagonal() + 1e-9 * products.diagonal() + 1e-300)
        squares[own] = 0.0
        if rows * squares[best := int(squares.argmax())] <= bar * left[own, own]:
            break
        kept.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
    while kept:
        found = _tested(errors, products, own, np.array(kept))
        if found[weakest := min(found, key=lambda k: found[k].surprise)].surprise > bar:
            return found
        kept.remove(weakest)
    return {}


def _tested(errors: Floats, products: Floats, own: int, others: Ints) -> dict[int, Partner]:
    duals = np.linalg.solve(products[np.ix_(others, others)], errors[others])
    coefficients, found = duals @ errors[own], {}
    left, rows = errors[own] - coefficients @ errors[others], int((errors[own] != 0).sum())
    for other, dual, coefficient in zip(others.tolist(), duals, coefficients, strict=True):
        ratio = coefficient**2 / (dual @ dual) / (left @ left + 1e-300)
        squares = (rows - len(others) - 1) * np.log1p(ratio) / inflation(dual, errors[own], left)
        correlation = math.copysign(math.sqrt(ratio / (1 + ratio)), coefficient)
        found[other] = Partner(correlation, float(surprise(squares, 1)))
    return found
