import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import central_differences

from tauflow import DelayNetwork, Exponential, Gamma, Step, TauflowError
from tauflow.engine.distributed import readings_of


def transfer(kernel, frequency):
    """The kernel's characteristic function, in closed form."""
    mean, width, s = kernel.mean, kernel.width, 1j * frequency
    if isinstance(kernel, Step):
        half = mean if width is None else np.sqrt(3) * width
        return np.exp(s * mean) * np.sinc(frequency * half / np.pi)
    width = width or mean
    if isinstance(kernel, Exponential):
        return np.exp(s * (mean - width)) / (1 - s * width)
    return (1 - s * width**2 / mean) ** -((mean / width) ** 2)


@given(
    kind=st.sampled_from([Step, Exponential, Gamma]),
    mean=st.sampled_from([0.03, 1.0, 2.7, 17.0]),
    ratio=st.sampled_from([None, 1e-3, 0.1, 0.3, 0.5]),
    unit=st.sampled_from([1e-6, 1.0, 1e6]),
)
def test_kernels_have_their_characteristic_functions_and_slopes(kind, mean, ratio, unit):
    kernel = kind(mean * unit, ratio and ratio * mean * unit)
    (reading,), values = readings_of([kernel])
    frequency, dt = 0.7 / kernel.mean, 0.5 * unit
    lags, masses, lag_slopes, mass_slopes = reading.quadrature(values, dt)
    waves = np.exp(1j * frequency * lags)
    # The tolerances allow for the tails that are cut off.
    assert masses @ waves == pytest.approx(transfer(kernel, frequency), abs=5e-5)
    slopes = (mass_slopes + 1j * frequency * masses * lag_slopes) @ waves
    expected = central_differences(
        lambda point: transfer(kind(*point), frequency), np.array(values), 1e-6 * kernel.mean
    )
    np.testing.assert_allclose(slopes * kernel.mean, expected * kernel.mean, atol=5e-4)


def test_a_network_keeps_its_kernels_when_rebuilt():
    network = DelayNetwork([Gamma(17, 3), 2.0, Step(4)], input_delays=[Exponential(3, 1)])
    assert dataclasses.replace(network).system == network.system
    moved = network.with_parameters(np.append(network.weights, [16, 2, 1, 5, 4, 2]))
    assert moved.delays == (Gamma(16, 2), 1.0, Step(5))
    assert moved.input_delays == (Exponential(4, 2),)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Gamma(-1, 1), "positive mean"),
        (lambda: Gamma(1, 0), "positive width"),
        (lambda: Exponential("3"), "positive mean"),
        (lambda: Step(3, 2), "at most 1.73"),
        (lambda: readings_of([Step(1)])[0][0].quadrature((1e9,), 1.0), "same unit"),
        (lambda: DelayNetwork([Gamma(2, 1)]).with_parameters(np.ones(21)), "delays have 2"),
    ],
)
def test_impossible_kernels_are_refused(make, words):
    with pytest.raises(TauflowError, match=words):
        make()
