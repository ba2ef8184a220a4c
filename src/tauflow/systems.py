"""Well-known chaotic systems, as equations that can also generate series.

Examples
--------
>>> mackey_glass(tau=30.0).generate(500, dt=2.0, noise=0.05, seed=1).shape
(500,)
"""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.data.checks import MAX_ROWS
from tauflow.engine.program import Scheme
from tauflow.equations.equations import Equations
from tauflow.errors import TauflowError

MAX_TIME = 2e7


class Example(Equations):
    """Equations whose default history leads to an attractor."""

    def generate(
        self,
        n: int,
        dt: float = 1.0,
        *,
        noise: float = 0.0,
        seed: int = 0,
        transient: float | None = None,
    ) -> Floats:
        """Return samples on the attractor.

        Parameters
        ----------
        n : int
        dt : float
            The time between samples.
        noise : float
            Gaussian noise of measurement, as a share of each variable's standard deviation.
        seed : int
            Chooses the starting point and the noise. The clean series does not depend on ``noise``.
        transient : float, optional
            The time left out at the start: by default 1,000 time units and 100 of the delays.

        Returns
        -------
        ndarray, shape (n,) for one variable, or else (n, variables)

        Examples
        --------
        >>> lorenz().generate(100, dt=0.02).shape
        (100, 3)
        """
        if transient is None:
            transient = 1000 + 100 * max(self.system.delays, default=0)
        for name, value in (("noise", noise), ("transient", transient)):
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise TauflowError(f"{name} must be a number, zero or more, not {value!r}.")
        rng = np.random.default_rng(as_count(seed, "seed", 0, 2**63 - 1))
        history = {name: x * rng.uniform(0.9, 1.1) for name, x in self.default_history.items()}
        times = transient + Scheme(dt).dt * np.arange(as_count(n, "n", 1, MAX_ROWS))
        if times[-1] > MAX_TIME:
            raise TauflowError(
                f"The transient and the samples span {times[-1]:g} time units, over the limit of "
                f"{MAX_TIME:g}. Lower n, dt or transient."
            )
        series = self.simulate(history, times, rtol=1e-11, max_steps=10**9)
        series += noise * series.std(axis=0) * rng.standard_normal(series.shape)
        return series[:, 0] if len(self.variables) == 1 else series


def mackey_glass(a: float = 0.2, b: float = 0.1, n: float = 10.0, tau: float = 17.0) -> Example:
    """Mackey and Glass's blood cells: ``x' = a x(t - tau) / (1 + x(t - tau)^n) - b x``."""
    text = "x' = a*x(t - tau)/(1 + x(t - tau)^n) - b*x; x(0) = 1.2"
    return Example(text, a=a, b=b, n=n, tau=tau)


def rossler(a: float = 0.42, b: float = 2.0, c: float = 4.0) -> Example:
    """Rössler's spiral. It is chaotic at ``a = 0.42`` and 0.398, but periodic at 0.4."""
    text = "x' = -y - z; y' = x + a*y; z' = b + z*(x - c); x(0) = 1; y(0) = 1; z(0) = 1"
    return Example(text, a=a, b=b, c=c)


def ikeda(mu: float = 4.0, tau: float = 3.0) -> Example:
    """Ikeda's optical ring: ``x' = -x + mu sin(x(t - tau))``."""
    return Example("x' = -x + mu*sin(x(t - tau)); x(0) = 1", mu=mu, tau=tau)


def nicholson(p: float = 9.0, delta: float = 0.45, n0: float = 500.0, tau: float = 15.0) -> Example:
    """Nicholson's blowflies: ``N' = p N(t - tau) exp(-N(t - tau) / n0) - delta N``, in days."""
    text = "N' = p*N(t - tau)*exp(-N(t - tau)/n0) - delta*N; N(0) = 1000"
    return Example(text, p=p, delta=delta, n0=n0, tau=tau)


def lorenz(sigma: float = 10.0, rho: float = 28.0, beta: float = 8 / 3) -> Example:
    """Lorenz's convection rolls."""
    rates = "x' = sigma*(y - x); y' = x*(rho - z) - y; z' = x*y - beta*z"
    return Example(f"{rates}; x(0) = 1; y(0) = 1; z(0) = 20", sigma=sigma, rho=rho, beta=beta)


EXAMPLES: dict[str, Callable[..., Example]] = {
    example.__name__: example for example in (mackey_glass, rossler, ikeda, nicholson, lorenz)
}
