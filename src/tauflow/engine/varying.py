"""Delays that change with time or with the state."""

from dataclasses import dataclass

from tauflow.engine.taps import Quadrature
from tauflow.errors import TauflowError


@dataclass(frozen=True)
class Varying:
    """A point reading whose lag is the present value of a signal. No fixed grid can resolve it."""

    signal: int
    parameters: tuple[int, ...] = ()

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        raise TauflowError(
            "A delay that depends on time or on the state can be simulated, but not fitted or "
            "analysed. For those, write each delay as a number, a parameter or a sum of them."
        )
