"""A small model for a regime whose stays are too few or too short for a full fit."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Bools
from tauflow.data.layout import Layout
from tauflow.discovery.choices import Choices
from tauflow.discovery.delays import Delays
from tauflow.discovery.search import Coupling
from tauflow.discovery.structures import with_arcs
from tauflow.errors import FitError
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.fitting.validation import Validation
from tauflow.models.lag_network import LagNetwork, Link
from tauflow.regimes.terms import Terms
from tauflow.training.lag_training import Trained, evidences, train
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_ITERATIONS = 40
_WIDTH = 6
_LEEWAY = 2.0  # Samples by which a delay may move from its echo.
_NOTE = "This regime has too little data in a row for a full fit. Its model is not validated."


def stand_in(
    samples: Samples, own: Bools, terms: Terms, layout: Layout, choices: Choices, seed: int
) -> Model:
    """Regress the ``own`` rows on their pasts, in whatever regime those lie."""
    scaling, channels = Scaling.of(samples), samples.states.shape[1]
    standard = scaling.standardised(samples)
    standard = replace(standard, measured=np.where(own[:, None], standard.measured, np.nan))
    columns = range(len(layout.names))
    lags = [Link(c, lag - (c >= channels)) for lag in range(max(terms.order, 1)) for c in columns]
    shape = channels, len(layout.input_names)
    linear = LagNetwork(*shape, (), tuple(lags), 0, hold_inputs=choices.hold_inputs)
    networks = []
    if terms.echoes or terms.groups:
        present, earlier = tuple(lags[: len(columns)]), tuple(lags[len(columns) :])
        curved = linear.reshaped(links=present, linear_links=earlier, width=_WIDTH)
        flow = curved.reshaped(links=tuple(map(Link, columns)), linear_links=(), discrete=False)
        networks = [
            with_arcs(curved, [(column, lag - 1.0) for column, lag in terms.echoes]),
            with_arcs(flow, [(column, lag - 0.5) for column, lag in terms.echoes]),
        ]
    fits = [
        train(network, standard, _ITERATIONS, seed, np.full(len(network.delays), _LEEWAY))
        for network in (linear, *map(choices.imposed, networks))
    ]
    if fits[0] is None:
        raise FitError("A regime has too few samples to learn from. Ask for fewer regimes.")
    sound = [fit for fit in fits if fit]
    best = sound[int(evidences(sound).argmax())]
    leader, filler = (Member.of(f.network, f.posterior, scaling, seed) for f in (best, fits[0]))
    ensemble, unknown = Ensemble((leader,), filler, filler, Extent.of(samples)), np.full(1, np.nan)
    recent = samples[: np.flatnonzero(own)[-1] + 1].recordings()[-1].extended(leader.needs)
    validation = Validation(unknown, unknown, unknown, 0)
    return Model(
        ensemble, _delays(best, layout), validation, recent.series[-ensemble.memory :], (_NOTE,)
    )


def _delays(fit: Trained, layout: Layout) -> Delays:
    network, channels = fit.network, len(layout.signal_names)
    times = layout.dt * np.column_stack([network.delays + network.discrete, fit.delay_errors])
    targets = np.abs(network.layers.linear).argmax(axis=0)
    links = tuple(
        Coupling(link.column, int(target), *times[link.delay].tolist())
        for link, target in zip(network.all_links, targets, strict=True)
        if link.delay is not None
    )
    return Delays(layout, links, "found" if any(k.source < channels for k in links) else "none")
