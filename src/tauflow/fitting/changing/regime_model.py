"""The fitted model of a system that switches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tauflow.analysis.spectrum import Spectrum
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats, Ints
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.errors import TauflowError
from tauflow.fitting.changing.changing_model import ChangingModel
from tauflow.fitting.changing.segmentation import Segmentation
from tauflow.fitting.changing.streams import RegimeStream
from tauflow.fitting.changing.switching_ensemble import SwitchingEnsemble
from tauflow.fitting.model import Model
from tauflow.fitting.validation import Validation
from tauflow.regimes.switching import Switching
from tauflow.training.samples import Samples


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegimeModel(ChangingModel):
    """What ``fit(regimes=...)`` returns: a `Model` whose forecasts allow for switching.

    Its ``delays`` are those of all the regimes, and its ``validation`` is within regimes.

    Attributes
    ----------
    regimes : tuple of Model
        One for each regime, to analyse, simulate or forecast on its own.
    names : tuple of str
        The labels that were given, or else ``"0"``, ``"1"``, ... in order of appearance.
    shares, stays : ndarray, shape (regimes,)
        Each regime's share of the training data, and its mean stay in time units.
    transitions : ndarray, shape (regimes, regimes)
        The probability of each column's regime one sample after each row's, with any driver at
        its mean.

    Examples
    --------
    >>> from tauflow import fit
    >>> noise = np.random.default_rng(0).standard_normal(300)
    >>> y = noise + np.repeat([0, 8, 0], 100)
    >>> fit(y, regimes="auto", width=0).segment(y).changes
    array([100, 200])
    """

    regimes: tuple[Model, ...]
    names: tuple[str, ...]
    shares: Floats
    stays: Floats
    switching: Switching

    def __post_init__(self) -> None:
        parts = [regime.ensemble for regime in self.regimes]
        ensemble = SwitchingEnsemble.of(parts, self.shares, self.switching)
        self._derive(
            ensemble=ensemble if len(parts) > 1 else parts[0],
            discovery=_united([regime.discovery for regime in self.regimes]),
            validation=_averaged([regime.validation for regime in self.regimes], self.shares),
            recent=self.regimes[int(self.shares.argmax())].recent,
        )

    @property
    def transitions(self) -> Floats:
        return self.switching.chain.transitions

    @property
    def couplings(self) -> Any:
        import pandas as pd

        pairs = zip(self.names, self.regimes, strict=True)
        return pd.concat([m.couplings.assign(regime=name) for name, m in pairs], ignore_index=True)

    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation:
        labels, beliefs = self.switching.infer(samples)
        changes = np.minimum(np.diff(beliefs.changes.cumsum()[rows], prepend=0.0), 1.0)
        return Segmentation(record, self.names, labels[rows], beliefs.probabilities[rows], changes)

    def stream(self) -> RegimeStream:
        return RegimeStream(self.layout, self.switching)

    @property
    def _only(self) -> Model:
        if len(self.regimes) > 1:
            raise TauflowError(
                f"This model has {len(self.regimes)} regimes, each with dynamics of its own. Use "
                "one of model.regimes, or write them to files with tauflow segment --export."
            )
        return self.regimes[0]

    @property
    def subject(self) -> Subject:
        return self._only.subject

    def lyapunov(self, *arguments: Any, **options: Any) -> Spectrum:
        """As `Model.lyapunov`, if there is only one regime."""
        return self._only.lyapunov(*arguments, **options)

    def simulate(self, *arguments: Any, **options: Any) -> Floats:
        """As `Model.simulate`, if there is only one regime."""
        return self._only.simulate(*arguments, **options)

    @property
    def _driver(self) -> str | None:
        driver = self.switching.driver
        return None if driver is None else self.layout.input_names[driver.index]

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {"regime": name, "share": share, "mean_stay": stay}
            for name, share, stay in zip(self.names, self.shares, self.stays, strict=True)
        ]

    def table(self) -> Any:
        """Return each regime's share, mean stay and delays, as a pandas table."""
        import pandas as pd

        return pd.DataFrame(self._rows()).assign(delays=[m.delays.tolist() for m in self.regimes])

    def to_dict(self) -> dict[str, Any]:
        regimes = [row | m.to_dict() for row, m in zip(self._rows(), self.regimes, strict=True)]
        own = {"regimes": regimes, "transitions": self.transitions, "driver": self._driver}
        return super().to_dict() | own

    def __repr__(self) -> str:
        count, driver = len(self.regimes), self._driver
        title = f"{count} regime{'s' * (count > 1)}" + f", switched by {driver}" * bool(driver)
        parts = [
            f"Regime {row['regime']}: {row['share']:.0%} of the samples, in stays of about "
            f"{self.layout.duration(float(format(row['mean_stay'], '.3g')))}\n{model!r}"
            for row, model in zip(self._rows(), self.regimes, strict=True)
        ]
        return "\n\n".join([title, *parts, *(f"Note: {note}" for note in self.notes)])


def _united(found: list[Delays]) -> Delays:
    leader = max(found, key=lambda each: each.verdict in ("found", "given"))
    return replace(leader, links=tuple(link for each in found for link in each.links))


def _averaged(found: list[Validation], shares: Floats) -> Validation:
    pairs = [(each, share) for each, share in zip(found, shares, strict=True) if each.origins]
    if not pairs:
        return found[0]
    horizon = min(each.horizon for each, _ in pairs)
    errors = [np.array([v.model, v.linear, v.persistence])[:, :horizon] ** 2 for v, _ in pairs]
    model, linear, persistence = np.average(errors, 0, [share for _, share in pairs]) ** 0.5
    return Validation(model, linear, persistence, sum(each.origins for each in found))
