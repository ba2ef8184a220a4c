"""A small model for a regime whose stays are too few or too short for a full fit."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Bools
from tauflow.compose.member import Member
from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.proposals import Link
from tauflow.discovery.structures import with_delays
from tauflow.errors import FitError
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.fitting.assembly import assemble
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.regimes.terms import Terms
from tauflow.results.model import Model
from tauflow.selection.validation import Validation
from tauflow.training.lag_training import train
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.trainer import Trained, evidences

_ITERATIONS = 40
_WIDTH = 6
_LEEWAY = 2.0  # Samples by which a delay may move from its tap.
_NOTE = "This regime has too little data in a row for a full fit. Its model is not validated."


def stand_in(samples: Samples, own: Bools, terms: Terms, layout: Layout, options: Options) -> Model:
    """Regress the ``own`` rows on their pasts, in whatever regime those lie."""
    scaling, channels = Scaling.of(samples), samples.states.shape[1]
    standard = scaling.standardised(samples)
    standard = replace(standard, measured=np.where(own[:, None], standard.measured, np.nan))
    columns, order = range(len(layout.names)), max(terms.order, 1)
    lags = tuple(ColumnTap(c, lag - (c >= channels)) for lag in range(order) for c in columns)
    inputs = len(layout.input_names)
    linear = LagNetwork(channels, inputs, (), lags, 0, hold_inputs=options.hold_inputs)
    networks = []
    if terms.taps or terms.groups:
        present, earlier = lags[: len(columns)], lags[len(columns) :]
        curved = linear.reshaped(taps=present, linear_taps=earlier, width=_WIDTH)
        flow = curved.reshaped(taps=tuple(map(ColumnTap, columns)), linear_taps=(), discrete=False)
        networks = [
            with_delays(curved, [ColumnTap(column, lag - 1.0) for column, lag in terms.taps]),
            with_delays(flow, [ColumnTap(column, lag - 0.5) for column, lag in terms.taps]),
        ]
    fits = [
        train(network, standard, _ITERATIONS, options.seed, np.full(len(network.delays), _LEEWAY))
        for network in (linear, *map(options.imposed, networks))
    ]
    if fits[0] is None:
        raise FitError("A regime has too few samples to learn from. Ask for fewer regimes.")
    sound = [fit for fit in fits if fit]
    best = sound[int(evidences(sound).argmax())]
    prepared = Prepared(samples, layout.dt, scaling, fits[0], False, (_NOTE,))
    problem = Problem(prepared, layout, options)
    leader, linear_fit = problem.forecaster(best), problem.forecaster(fits[0])
    last, memory = np.flatnonzero(own)[-1:], max(leader.memory, linear_fit.memory)
    ending = samples.histories(last, memory, leader.needs)
    found = _delays(best, layout), Validation.unknown(), np.ones(1)
    members = [Member(leader, steady=False)]
    return assemble(problem, members, *found, fallback=linear_fit, ending=ending)


def _delays(fit: Trained, layout: Layout) -> Delays:
    network, channels = fit.network, len(layout.signal_names)
    times = layout.dt * np.column_stack([network.delays + network.discrete, fit.delay_errors])
    targets = np.abs(network.layers.linear).argmax(axis=0)
    links = tuple(
        Link(tap.column, int(target), *times[tap.delay].tolist())
        for tap, target in zip(network.all_taps, targets, strict=True)
        if tap.delay is not None
    )
    return Delays(layout, links, "found" if any(k.source < channels for k in links) else "none")
