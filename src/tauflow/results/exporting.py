"""`export`: one Python file that steps a model without tauflow."""

import os
from importlib import resources
from pprint import pformat

import sympy
from sympy.printing.numpy import NumPyPrinter

from tauflow.equations.export import to_sympy
from tauflow.errors import TauflowError
from tauflow.files import PathLike, replace_atomically
from tauflow.models.given import uses_time
from tauflow.models.simulation import interpolated_inputs
from tauflow.results.model import Model

_SPARE_ROWS = 30  # Over which the spline through the history forgets where it began.
_ENDING = '''

import functools

VARIABLES = {variables!a}
INPUTS = {inputs!a}
DT = {dt!r}
HISTORY = {history}
PAST_INPUTS = {past_inputs}


def law(t, x, u):
    """``x(k, time)`` is a variable, and ``u(k, time)`` an input."""
{body}


def load(history=HISTORY, inputs=PAST_INPUTS):
    """Start from as many rows of variables and inputs as the defaults have, one step apart."""
    if not len(HISTORY) <= len(history) == len(inputs):
        raise ValueError(f"The history and the inputs need {{len(HISTORY)}} rows each, or more.")
    return Model(law, DT, {discrete}, {interpolated}, {cuts}, history, inputs)
'''


def export(model: Model, path: PathLike) -> None:
    """Write one Python file that steps a fitted model as `Model.simulate` does, with NumPy alone.

    Its ``load()`` starts at the end of the training data, and ``step(inputs)`` gives each next
    sample. The file holds the last samples of those data.
    """
    if not isinstance(model, Model) or not isinstance(path, str | os.PathLike):
        raise TauflowError("Call export(model, path) with a fitted model and a file name.")
    subject, needs = model.subject, model.subjects.mixture.members[0].dynamics.needs
    subject.check_signals()
    model.subjects.check_dead_times()
    if uses_time(subject.network):
        raise TauflowError(
            "The equations use t, so they cannot go on from the data. Make it an input."
        )
    assert subject.recent is not None
    recent = subject.recent[-needs - _SPARE_ROWS :]
    laws = to_sympy(model, sympy.Function("x"), inputs=sympy.Function("u"))
    ending = _ENDING.format(
        variables=list(subject.variables),
        inputs=list(subject.input_names),
        dt=float(model.dt),
        history=pformat(recent[:, : subject.states].tolist(), compact=True, width=100),
        past_inputs=pformat(recent[:, subject.states :].tolist(), compact=True, width=100),
        body=_body(laws),
        cuts=_cuts(laws, model.dt),
        discrete=subject.network.system.discrete,
        interpolated=interpolated_inputs(subject.network),
    )
    runtime = resources.files(__package__).joinpath("standalone.py").read_text("utf-8")
    with replace_atomically(path) as file:
        file.write((runtime + ending).encode())


class _Printer(NumPyPrinter):
    """Writes every digit, and no name that the user chose."""

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))

    def _print_AppliedUndef(self, call: sympy.Expr) -> str:
        return f"{call.func}({', '.join(map(self._print, call.args))})"

    def _module_format(self, name: str, register: bool = True) -> str:
        return name.replace("numpy.", "np.")


def _cuts(laws: list[sympy.Expr], dt: float) -> list[float]:
    """Return where within a step the inputs are felt, after any constant delays."""
    moments = (call.args[1] for call in sympy.Tuple(*laws).atoms(sympy.Function("u")))
    return sorted({-float(own.as_coeff_Add()[0]) / dt % 1 for own in moments})


def _body(laws: list[sympy.Expr]) -> str:
    shared, results = sympy.cse(laws, sympy.numbered_symbols("v"), order="none")
    write = _Printer().doprint
    lines = [f"{name} = {write(value)}" for name, value in shared]
    return "\n".join(
        f"    {line}" for line in [*lines, f"return [{', '.join(map(write, results))}]"]
    )
