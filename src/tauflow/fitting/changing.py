"""``fit(regimes=...)``: infer the regimes or the context, then fit the dynamics given them."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.checks import as_count
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.finding import longest_lag
from tauflow.display import unused_heading
from tauflow.errors import DataError, TauflowError
from tauflow.families.options import Options
from tauflow.fitting.labels import MOST_REGIMES, encoded
from tauflow.fitting.search import fit_by_search
from tauflow.fitting.stand_in import stand_in
from tauflow.regimes.drift import Drift
from tauflow.regimes.search import MOST_FOUND
from tauflow.regimes.switching import SURE, Switching, stays_of
from tauflow.regimes.terms import Terms
from tauflow.results.drift_model import DriftModel
from tauflow.results.frozen import with_idle_input
from tauflow.results.model import INTERRUPTED, Model
from tauflow.results.regime_model import RegimeModel
from tauflow.training.preparation import checked_samples, rows_of_samples

_LONGEST_DEFAULT_DELAY = 1000  # Samples.
_MOST_COLUMNS = 20
_SHORTEST_STAY, _FEWEST_ROWS = 16, 80  # For a regime to get a full fit, and not a stand-in.


def fit_changing(records: Sequence[Record], options: Options) -> Model:
    regimes = options.regimes
    if isinstance(regimes, str) and regimes not in ("auto", "drift"):
        raise TauflowError(f"regimes must be a number, 'auto' or 'drift', not {regimes!r}.")
    if regimes != "drift":
        free = isinstance(regimes, str | None)
        count = None if free else as_count(regimes, "regimes", 1, MOST_REGIMES)
        return _Changes(records, options).switching(count)
    if options.labels is not None or options.driver is not None:
        raise TauflowError("A drift has no labels and no driver. Leave them out.")
    return _Changes(records, options).drifting()


class _Changes:
    """The recordings on one grid, with the options for each set of dynamics in them."""

    def __init__(self, records: Sequence[Record], options: Options) -> None:
        self.records, self.options, self.report = records, options, options.report
        # Hidden states would carry one regime's past into the next.
        self.each = replace(options, seasonal=False, hidden_states=0, progress=False)
        self.samples, dt = checked_samples(records)
        self.layout = Layout.of(records[0], dt)
        if len(self.layout.names) > _MOST_COLUMNS:
            raise DataError(
                f"Regimes are learned from at most {_MOST_COLUMNS} columns, not "
                f"{len(self.layout.names)}. Choose the signals that matter."
            )
        firsts = np.flatnonzero(self.samples.position == 0)
        self.rows = [rows_of_samples(r, dt) + at for r, at in zip(records, firsts, strict=True)]
        self.longest = longest_lag(self.samples, dt, options.max_delay)
        if options.max_delay is None:  # A recording's first rows are lost to the longest delay.
            self.longest = min(self.longest // 3, _LONGEST_DEFAULT_DELAY)

    def _input(self, driver: Any) -> int | None:
        names = [name.casefold() for name in self.layout.input_names]
        if isinstance(driver, str) and driver.casefold() in names:
            return names.index(driver.casefold())
        if driver is None or (type(driver) is int and 0 <= driver < len(names)):
            return driver
        given = repr(driver) if np.isscalar(driver) else "an array"
        raise DataError(
            f"driver must name one of the inputs, {list(self.layout.input_names)}, or give its "
            f"position, but is {given}. Pass the column in inputs= too."
        )

    def switching(self, count: int | None) -> RegimeModel:
        samples, options, known, names = self.samples, self.options, None, None
        if options.labels is not None:
            names, codes = encoded(options.labels, [*map(len, self.records)], count)
            known, count = np.full(len(samples), -1), len(names)
            known[np.concatenate(self.rows)] = codes
        driver = self._input(options.driver)
        self.report("looking for regimes")
        switching = Switching.learned(samples, self.longest, options.seed, count, known, driver)
        labels, beliefs = switching.infer(samples, known)
        size, regimes = len(switching.experts), []
        for k, expert in enumerate(switching.experts):
            self.report(f"fitting regime {k + 1} of {size}")
            if size == 1:
                regimes.append(fit_by_search(self.records, self.each))
            else:
                regimes.append(self._regime(beliefs.probabilities[:, k], expert.terms))
        firsts = [first for first, _ in stays_of(labels, samples.position)]
        rows = beliefs.probabilities.sum(axis=0)
        stays = self.layout.dt * rows / np.maximum(np.bincount(labels[firsts], minlength=size), 1)
        capped = f"The search stops at {MOST_FOUND} regimes. The system may drift instead."
        doubted = f'The data do not support {size} regimes: fewer do as well. Try regimes="auto".'
        notes: tuple[str, ...] = (capped,) * (count is None and size == MOST_FOUND)
        notes += (doubted,) * (not switching.supported)
        notes += (INTERRUPTED,) * any(regime.interrupted for regime in regimes)
        names, shares = names or tuple(map(str, range(size))), rows / rows.sum()
        return RegimeModel.of(
            tuple(regimes), shares, switching, names=names, stays=stays, notes=notes
        )

    def _regime(self, probabilities: np.ndarray, terms: Terms) -> Model:
        """Fit a regime's stays as separate recordings, if they are long enough for its delays."""
        own = probabilities > SURE * probabilities.max()
        shortest = max([_SHORTEST_STAY, *(3 * lag for _, lag in terms.taps)])
        parts = [
            record[first:end]
            for record, rows in zip(self.records, self.rows, strict=True)
            for first, end in stays_of(own[rows], np.arange(len(rows)))
            if own[rows[first]] and end - first >= shortest
        ]
        if sum(map(len, parts)) >= max(_FEWEST_ROWS, own.sum() / 2):
            # Checks of the data, such as for a constant signal, have passed on the whole of it.
            with contextlib.suppress(DataError):
                return fit_by_search([replace(p, dt=self.layout.dt) for p in parts], self.each)
        return stand_in(self.samples, own, terms, self.layout, self.options)

    def drifting(self) -> DriftModel:
        self.report("following the drift")
        drift = Drift.learned(self.samples, self.longest, self.options.seed)
        path, name = drift.infer(self.samples).mean, unused_heading("context", self.layout.names)
        if not drift.found:
            self.report("fitting the dynamics, with no drift")
            driven = with_idle_input(fit_by_search(self.records, self.each), name)
            return DriftModel.of(driven, drift.without_effect(), np.zeros(sum(map(len, self.rows))))
        records = [
            replace(r, inputs=np.c_[r.inputs, path[rows]], input_names=(*r.input_names, name))
            for r, rows in zip(self.records, self.rows, strict=True)
        ]
        self.report("fitting the dynamics, given the context")
        # The context acts at once, but that can be said only if it is the one input.
        each = self.each if self.layout.input_names else replace(self.each, input_delays=[0.0])
        return DriftModel.of(fit_by_search(records, each), drift, path[np.concatenate(self.rows)])
