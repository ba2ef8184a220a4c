"""``fit(regimes=...)``: infer the regimes or the context, then fit the dynamics given them."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tauflow.arrays import Ints
from tauflow.checks import as_count
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.choices import Choices
from tauflow.discovery.finding import longest_lag
from tauflow.errors import DataError, TauflowError
from tauflow.fitting.assembly import INTERRUPTED
from tauflow.fitting.changing.changing_model import ChangingModel, rows_of_samples
from tauflow.fitting.changing.drift_model import NO_DRIFT, DriftModel
from tauflow.fitting.changing.frozen import with_idle_input
from tauflow.fitting.changing.labels import MOST_REGIMES, encoded
from tauflow.fitting.changing.regime_model import RegimeModel
from tauflow.fitting.changing.stand_in import stand_in
from tauflow.fitting.model import Model
from tauflow.regimes.drift import Drift
from tauflow.regimes.search import MOST_FOUND
from tauflow.regimes.switching import Switching, stays_of
from tauflow.regimes.terms import Terms
from tauflow.training.preparation import checked_samples

_LONGEST_DEFAULT_DELAY = 1000  # Samples.
_MOST_COLUMNS = 20
_SURE = 0.9  # A row trains a regime only if it belongs there with this probability.
_SHORTEST_STAY, _FEWEST_ROWS = 16, 80  # For a regime to get a full fit, and not a stand-in.


@dataclass
class Learning:
    """``fit`` learns one set of dynamics from recordings, with the rest of the user's options."""

    records: list[Record]
    fit: Callable[..., Model]
    choices: Choices
    max_delay: float | None
    seed: int
    report: Callable[[str], None]

    def __post_init__(self) -> None:
        self.samples, dt = checked_samples(self.records)
        self.layout = Layout.of(self.records[0], dt)
        if len(self.layout.names) > _MOST_COLUMNS:
            raise DataError(
                f"Regimes are learned from at most {_MOST_COLUMNS} columns, not "
                f"{len(self.layout.names)}. Choose the signals that matter."
            )
        firsts = np.flatnonzero(self.samples.position == 0)
        self.rows = [
            rows_of_samples(r, dt) + at for r, at in zip(self.records, firsts, strict=True)
        ]
        self.longest = longest_lag(self.samples, dt, self.max_delay)
        if self.max_delay is None:  # The first rows of a recording are lost to the longest delay.
            self.longest = min(self.longest // 3, _LONGEST_DEFAULT_DELAY)

    def run(self, regimes: Any, labels: Any, driver: Any) -> ChangingModel:
        if isinstance(regimes, str) and regimes not in ("auto", "drift"):
            raise TauflowError(f"regimes must be a number, 'auto' or 'drift', not {regimes!r}.")
        count = None
        if not isinstance(regimes, str | None):
            count = as_count(regimes, "regimes", 1, MOST_REGIMES)
        if regimes == "drift":
            if labels is not None or driver is not None:
                raise TauflowError("A drift has no labels and no driver. Leave them out.")
            return self._drifting()
        if labels is None:
            return self._switching(count, self._input(driver))
        names, codes = encoded(labels, [len(record) for record in self.records], count)
        known = np.full(len(self.samples), -1)
        known[np.concatenate(self.rows)] = codes
        return replace(self._switching(len(names), self._input(driver), known), names=names)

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

    def _switching(
        self, count: int | None, driver: int | None, known: Ints | None = None
    ) -> RegimeModel:
        self.report("looking for regimes")
        switching = Switching.learned(self.samples, self.longest, self.seed, count, known, driver)
        labels, beliefs = switching.infer(self.samples, known)
        size, regimes = len(switching.experts), []
        for k, expert in enumerate(switching.experts):
            self.report(f"fitting regime {k + 1} of {size}")
            own = beliefs.probabilities[:, k]
            regimes.append(self.fit(self.records) if size == 1 else self._regime(own, expert.terms))
        firsts = [first for first, _ in stays_of(labels, self.samples.position)]
        rows = beliefs.probabilities.sum(axis=0)
        stays = self.layout.dt * rows / np.maximum(np.bincount(labels[firsts], minlength=size), 1)
        notes = []
        if count is None and size == MOST_FOUND:
            notes.append(f"The search stops at {MOST_FOUND} regimes. The system may drift instead.")
        if not switching.supported:
            notes.append(
                f'The data do not support {size} regimes: fewer do as well. Try regimes="auto".'
            )
        notes += (INTERRUPTED,) * any(INTERRUPTED in regime.notes for regime in regimes)
        return RegimeModel(
            notes=tuple(notes),
            regimes=tuple(regimes),
            names=tuple(map(str, range(size))),
            shares=rows / rows.sum(),
            stays=stays,
            switching=switching,
        )

    def _regime(self, probabilities: np.ndarray, terms: Terms) -> Model:
        """Fit a regime's stays as separate recordings, if they are long enough for its delays."""
        own = probabilities > _SURE * probabilities.max()
        shortest = max([_SHORTEST_STAY, *(3 * lag for _, lag in terms.echoes)])
        parts = [
            record[first:end]
            for record, rows in zip(self.records, self.rows, strict=True)
            for first, end in stays_of(own[rows], np.arange(len(rows)))
            if own[rows[first]] and end - first >= shortest
        ]
        if sum(map(len, parts)) >= max(_FEWEST_ROWS, own.sum() / 2):
            # Checks of the data, such as for a constant signal, have passed on the whole of it.
            with contextlib.suppress(DataError):
                return self.fit([replace(part, dt=self.layout.dt) for part in parts])
        return stand_in(self.samples, own, terms, self.layout, self.choices, self.seed)

    def _drifting(self) -> DriftModel:
        self.report("following the drift")
        drift = Drift.learned(self.samples, self.longest, self.seed)
        path, name = drift.infer(self.samples).mean, "context"
        while name in self.layout.names:
            name += "_"
        if drift.evidence <= 0:
            self.report("fitting the dynamics, with no drift")
            driven = with_idle_input(self.fit(self.records), name)
            return DriftModel(
                notes=(NO_DRIFT, *driven.notes),
                driven=driven,
                drift=drift.without_effect(),
                context=np.zeros(sum(map(len, self.records))),
            )
        records = [
            replace(r, inputs=np.c_[r.inputs, path[rows]], input_names=(*r.input_names, name))
            for r, rows in zip(self.records, self.rows, strict=True)
        ]
        self.report("fitting the dynamics, given the context")
        # The context acts at once, but that can be said only if it is the one input.
        timing = {} if self.layout.input_names else {"input_delays": [0.0]}
        driven = self.fit(records, **timing)
        context = path[np.concatenate(self.rows)]
        return DriftModel(notes=driven.notes, driven=driven, drift=drift, context=context)
