import dataclasses
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tauflow import Equations, TauflowError
from tauflow.errors import EquationError


def test_names_are_the_users_own():
    system = Equations(
        """
        # An epidemic with waning immunity.
        force = beta*S*I/N
        dS/dt = lambda*I(t - tau) - force
        E'(t) = force -
                sin*E
        I' = sin*E - gamma*I + u;  N = 1000
        input u
        hidden E
        """,
        {"lambda": 0.1},
        beta=0.3,
        gamma=0.2,
        sin=0.5,
        tau=30,
    )
    assert (system.variables, system.observed) == (("S", "E", "I"), ("S", "I"))
    assert system.input_names == ("u",)
    assert system.parameter_names == ("N", "beta", "lambda", "sin", "gamma", "tau")


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x' = 1\ny' = 2x", "Line 2, column 7", "to multiply"),
        ("x' = (1 + x", "Line 1, column 6", "never closed"),
        ("x' = 1 + x)", "column 11", "closes nothing"),
        ("x' = -a*x", "column 7", "'a' has no value"),
        ("x' = x(t + 1)", "column 6", "future"),
        ("x' = x(1 - x)", "column 6", "needs a time"),
        ("x' = foo(x)", "column 6", "not a variable"),
        ("x' = max(x)", "column 6", "takes 2"),
        ("x' = 1; x' = 2", "column 9", "twice"),
        ("x'' = -x", "column 3", "two equations"),
        ("x' = 9^9^9^9", "Line 1", "finite"),
        ("a = b*x; b = a*x; x' = a", "column 5", "defined before"),
        ("x' = gamma_kernel(2*x, 1)", "column 6", "name alone"),
        ("x' = neural(x, width=0)", "column 22", "width"),
        ("x' = 1; hidden y", "column 16", "no equation"),
        ("x' = __import__('os')", "column 6", "not a variable"),
        ("x' = x.real", "column 7", "Expected an operator"),
    ],
)
def test_a_mistake_is_shown_with_its_place(text, place, words):
    with pytest.raises(EquationError, match=f"{place}.*{words}"):
        Equations(text)


@pytest.mark.parametrize(
    "text",
    [
        "x' = " + "(" * 20_000 + "x" + ")" * 20_000,
        "x' = " + "-" * 50_000 + "x",
        "x' = " + "x^" * 20_000 + "x",
        "x' = " + "sin(" * 5_000 + "x" + ")" * 5_000,
        "x' = " + "x+" * 40_000 + "x",
        "x' = " + "x+" * 5_000_000 + "x",
        "\n".join(f"x{i}' = 1" for i in range(5_000)),
    ],
    ids=range(7),
)
def test_huge_or_deep_text_is_refused(text):
    with pytest.raises(EquationError, match="limit") as error:
        Equations(text)
    assert len(str(error.value)) < 400


@pytest.mark.parametrize("values", [{"tau": -1}, {"tau": "1"}, {"tau": 1, "tua": 2}])
def test_bad_values_are_refused(values):
    with pytest.raises(EquationError, match="tau"):
        Equations("x' = -x(t - tau)", **values)


PIECES = [
    *("x", "a", "t", "1", "0", "2.5", "1e308", "x(t-", "x(t-a)", "exp(", "max(", "neural(", "y"),
    *("gamma_kernel(x,", "width=", "input ", "hidden ", "interpolated ", "y'=", "x(0)="),
    *"+-*/^()),=';\n #",
]


@settings(max_examples=600)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map(lambda p: "a=1;x'=" + "".join(p)))
def test_any_text_gives_a_system_or_a_clear_error(text):
    try:
        outcome = Equations(text).variables
    except TauflowError as error:
        outcome = str(error)
    assert outcome


def test_copies_keep_the_parameters(tmp_path):
    path = tmp_path / "model.txt"
    path.write_text("x' = -k*x(t - \N{GREEK SMALL LETTER TAU})\nk = 2\n", encoding="utf-8-sig")
    system = Equations.from_file(path, {"\N{GREEK SMALL LETTER TAU}": 3}, k=4)
    assert list(system.parameters.values()) == [4, 3]
    assert dataclasses.replace(system) == pickle.loads(pickle.dumps(system)) == system
    assert list(system.with_parameters([5.0]).parameters.values()) == [5, 3]
    assert list(system.with_parameters([5.0, 6.0]).parameters.values()) == [5, 6]
