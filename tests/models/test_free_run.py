import numpy as np
import pytest

from tauflow import DataError, DelayNetwork, DivergenceError, KleinfeldNetwork, free_run


def test_a_long_driven_run_matches_its_closed_form():
    network = KleinfeldNetwork(1, inputs=1, hold_inputs=False, weights=[1.0, 0.0, 1.0])
    time = 0.01 * np.arange(2500)
    result = free_run(network, [2.0], 2499, 0.01, inputs=time)
    np.testing.assert_allclose(result, (time - 1 + 3 * np.exp(-time))[1:], atol=1e-9)


def test_a_run_continues_from_all_its_states():
    network, history = KleinfeldNetwork(3, [0.75], visible=1), np.ones((20, 3))
    first = free_run(network, history, 30, 0.1, all_states=True)
    np.testing.assert_array_equal(
        free_run(network, first, 10, 0.1), free_run(network, history, 40, 0.1)[30:]
    )


@pytest.mark.parametrize("steps", [25, 5000])
def test_a_runaway_raises_even_while_it_is_finite(steps):
    doubling = KleinfeldNetwork(1, weights=[-1.0, 0.0])
    with pytest.raises(DivergenceError, match=f"step 20 of {steps}"):
        free_run(doubling, [1.0], steps, method="euler")


@pytest.mark.parametrize(
    ("history", "inputs", "words"),
    [
        (np.ones(3), None, "longer history"),
        (np.ones((30, 2)), None, "has 1 states"),
        (np.append(np.ones(30), np.nan), None, "missing values"),
        (np.ones(30), np.ones(35), "0 inputs"),
    ],
)
def test_unusable_starts_are_refused(history, inputs, words):
    with pytest.raises(DataError, match=words):
        free_run(DelayNetwork([5.0]), history, 5, inputs=inputs)
