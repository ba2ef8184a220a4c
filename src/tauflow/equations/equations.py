"""A user's own delay equations, as a network for the engine."""

import functools
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tauflow.analysis.lyapunov import lyapunov
from tauflow.analysis.spectrum import Spectrum
from tauflow.arrays import Floats
from tauflow.engine.system import System
from tauflow.equations.parser import parse
from tauflow.equations.tokens import MAX_CHARACTERS
from tauflow.equations.wiring import Wiring
from tauflow.errors import EquationError
from tauflow.files import PathLike
from tauflow.models.given import in_order
from tauflow.models.simulation import simulate


@functools.lru_cache(maxsize=128)
def _wire(text: str) -> Wiring:
    return Wiring(parse(text))


@dataclass(init=False)
class Equations:
    """Delay differential equations, read from text that is never run as Python.

    Parameters
    ----------
    text : str
        One statement a line, or several between semicolons:

        - ``x' = ...`` or ``dx/dt = ...``: a variable's rate, with ``+ - * / ^``, ``t``, ``pi``,
          delayed values such as ``x(t - tau)``, the usual functions, ``step(a)``,
          ``gamma_kernel(x, mean, width)`` (also ``step_kernel`` and ``exponential_kernel``), and
          ``neural(a, b, width=5)`` for an unknown part;
        - ``name = ...``: a parameter's value, or a name for an expression;
        - ``x(0) = 1.2``: the default history;
        - ``input u``, ``interpolated input u``, and ``hidden y`` for an unmeasured variable.
    parameters : dict, optional
        Values by name, for names such as ``lambda`` that cannot be keywords.
    **values : float
        The values of the parameters. They overrule those in the text.

    Attributes
    ----------
    parameters : dict
        Every parameter's value, in the order of the flat vector: the weights, then the delays.

    Examples
    --------
    >>> system = Equations("x' = a*x(t-tau)/(1 + x(t-tau)^10) - b*x", a=0.2, b=0.1, tau=17.0)
    >>> system.parameters
    {'a': 0.2, 'b': 0.1, 'tau': 17.0}
    """

    text: str
    parameters: dict[str, float]

    def __init__(
        self, text: str, parameters: Mapping[str, float] | None = None, **values: float
    ) -> None:
        if not isinstance(text, str) or not isinstance(parameters, Mapping | None):
            raise EquationError(
                "Equations takes text and a dict of parameters, not "
                f"{type(text).__name__} and {type(parameters).__name__}. "
                "Equations.from_file(path) reads a file."
            )
        self.text = text
        parsed, names = self.wiring.parsed, self.parameter_names
        given = {**parsed.values, **(parameters or {}), **values}
        for name in names:
            if name not in given:
                advice = f"Set it with {name} = 1.0, or declare it with 'input {name}'."
                if name == "e":
                    advice = f"For the exponential, write exp(x) in place of e^x. {advice}"
                raise parsed.mentions[name].mistake(f"{name!r} has no value. {advice}")
        for name, value in given.items():
            if name not in names and name not in parsed.values:
                raise EquationError(f"{name!r} is not among the parameters, {list(names)}.")
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise EquationError(f"{name} must be a finite number, not {value!r}.")
        self.parameters = {name: float(given[name]) for name in names}
        self._check_delays()

    @classmethod
    def from_file(
        cls, path: PathLike, parameters: Mapping[str, float] | None = None, **values: float
    ) -> Self:
        """Read the text from a UTF-8 file. The other arguments are those of the constructor."""
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return cls(file.read(MAX_CHARACTERS + 1), parameters, **values)

    def _check_delays(self) -> None:
        wiring = self.wiring
        lags = {place: wiring.value(terms, self.parameters) for place, terms in wiring.lags.items()}
        for node in (wiring.graph.nodes[place] for place in wiring.used):
            if node.kind == "read" and node.operands[0] in lags:
                (name, kernel), values = node.value, [lags[place] for place in node.operands]
                if kernel:
                    kernel(*values)
                elif not 0 <= values[0] < math.inf:
                    delays = {key: self.parameters[key] for key in wiring.delays}
                    raise EquationError(
                        f"With {delays}, a delay of {name} is {values[0]:g}. A delay must be "
                        "finite, and cannot be negative."
                    )

    @property
    def wiring(self) -> Wiring:
        return _wire(self.text)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the states, in the order of their equations."""
        return tuple(self.wiring.parsed.rates)

    @property
    def observed(self) -> tuple[str, ...]:
        """The variables that are not declared hidden."""
        return tuple(name for name in self.variables if name not in self.wiring.parsed.hidden)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The declared inputs. If `uses_time`, the engine's system has the time as one more."""
        return tuple(self.wiring.parsed.inputs)

    @property
    def uses_time(self) -> bool:
        return self.wiring.uses_time

    @property
    def switching_times(self) -> list[float]:
        """When terms such as ``step(t - 5)`` switch."""
        return self.wiring.switching_times(self.parameters)

    @property
    def default_history(self) -> dict[str, float]:
        """The values that the text gives as ``x(0) = ...``."""
        return dict(self.wiring.parsed.history)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The names of `weights`, then of ``system.delays``."""
        return (*self.wiring.weights, *self.wiring.delays)

    @property
    def weights(self) -> Floats:
        """The parameters that are not delays."""
        return np.array([self.parameters[name] for name in self.wiring.weights])

    @property
    def system(self) -> System:
        delays = tuple(self.parameters[name] for name in self.wiring.delays)
        return replace(self.wiring.system, delays=delays)

    def with_parameters(self, parameters: Floats | Mapping[str, Any]) -> Self:
        """Return a copy with other values: some by name, or the weights and then the delays."""
        if not isinstance(parameters, Mapping):
            names = self.parameter_names
            if len(parameters) not in (len(self.wiring.weights), len(names)):
                raise EquationError(f"{len(parameters)} values do not fit {list(names)}.")
            parameters = dict(zip(names, parameters, strict=False))
        return replace(self, parameters={**self.parameters, **parameters})

    def simulate(
        self, history: Any = None, times: Any = None, *, inputs: Any = None, **options: Any
    ) -> Floats:
        """Integrate from time 0 to a tolerance, by default a relative one of 1e-8.

        Parameters
        ----------
        history : number, one for each variable, dict, function of time, or (times, values)
            The variables up to time 0. Those that a dict leaves out take ``x(0)`` from the text.
        times : array of shape (n,)
        inputs : optional
            In the same forms as ``history``, or as an array of samples at ``times``.
        **options
            Those of `tauflow.simulate`, such as ``rtol``, or ``start`` for a jump at time 0.

        Returns
        -------
        ndarray, shape (n, variables)

        Examples
        --------
        >>> Equations("x' = -x(t - 1)").simulate(history=1.0, times=[0.5, 2.0]).round(8)
        array([[ 0.5],
               [-0.5]])
        """
        history = in_order(history, self.variables, self.default_history, "history")
        inputs = in_order(inputs, self.input_names, {}, "inputs")
        if isinstance(start := options.get("start"), Mapping):
            options["start"] = in_order(start, self.variables, {}, "start")
        return simulate(self, history, times, inputs=inputs, **options)

    def lyapunov(
        self, n: int | None = None, history: Any = None, *, inputs: Any = None, **options: Any
    ) -> Spectrum:
        """Find the leading ``n`` Lyapunov exponents: by default four, or all if there are fewer.

        ``history`` and ``inputs`` may be dicts, as in `simulate`. The rest is `tauflow.lyapunov`.

        Examples
        --------
        >>> Equations("x' = -2*x").lyapunov(history=1.0).exponents.round(2)
        array([-2.])
        """
        return lyapunov(self, history, n=n, inputs=inputs, **options)
