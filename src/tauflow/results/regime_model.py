"""The fitted model of a system that switches."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from tauflow.arrays import Floats, Ints
from tauflow.compose.switched import Switched
from tauflow.data.record import Record
from tauflow.display import data_frame
from tauflow.regimes.switching import SURE, Switching, stays_of
from tauflow.results.alarms import FALSE_RATE
from tauflow.results.changing_model import ChangingModel
from tauflow.results.model import Model
from tauflow.results.new_data import New
from tauflow.results.segmentation import Segmentation
from tauflow.results.streams import RegimeStream
from tauflow.selection.validation import Validation
from tauflow.storage.schema import bind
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

    _ADVICE_ON_PARTS = (
        "This model has {count} regimes, each with dynamics of its own. Use one of model.regimes, "
        "or write them to files with tauflow segment --export."
    )

    @classmethod
    def of(
        cls, regimes: tuple[Model, ...], shares: Floats, switching: Switching, **others: Any
    ) -> Self:
        """``others`` are the ``names``, the ``stays`` and the ``notes``."""
        # A stay is cut from other regimes' samples, and is too uncertain to learn from.
        mixtures = tuple(replace(regime.subjects.mixture, archive=None) for regime in regimes)
        found, validations = [r.discovery for r in regimes], [r.validation for r in regimes]
        leader = max(found, key=lambda each: each.verdict in ("found", "given"))
        return cls(
            Switched(mixtures, shares, switching) if len(regimes) > 1 else mixtures[0],
            replace(leader, links=tuple(link for each in found for link in each.links)),
            Validation.averaged(validations, shares, sum(each.origins for each in validations)),
            regimes[int(shares.argmax())].recent,
            interrupted=any(regime.interrupted for regime in regimes),
            regimes=regimes,
            shares=shares,
            switching=switching,
            **others,
        )

    @property
    def parts(self) -> tuple[Model, ...]:
        return self.regimes

    @property
    def transitions(self) -> Floats:
        return self.switching.chain.transitions

    @property
    def couplings(self) -> Any:
        pairs = zip(self.names, self.regimes, strict=True)
        return pd.concat([m.couplings.assign(regime=name) for name, m in pairs], ignore_index=True)

    def _updated(self, news: list[New], screen: bool) -> Self:
        """Each regime learns from its own stays. What tells the regimes apart stays as it is."""
        samples, regimes = Samples.join([new.samples for new in news]), list(self.regimes)
        probabilities = self.switching.infer(samples)[1].probabilities
        for k, regime in enumerate(self.regimes):
            own = probabilities[:, k] > SURE
            spans = stays_of(own, samples.position)
            stays = [samples[a:b] for a, b in spans if own[a] and b - a > regime.forecaster.needs]
            if stays and regime.validation.origins:  # A stand-in has kept no data of its own.
                regimes[k] = regime._updated([*map(New, stays)], screen)
        others = {"names": self.names, "stays": self.stays, "notes": self.notes}
        return self.of(tuple(regimes), self.shares, self.switching, **others)

    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation:
        labels, beliefs = self.switching.infer(samples)
        changes = np.minimum(np.diff(beliefs.changes.cumsum()[rows], prepend=0.0), 1.0)
        return Segmentation(record, self.names, labels[rows], beliefs.probabilities[rows], changes)

    def stream(self, false_rate: float = FALSE_RATE) -> RegimeStream:
        return RegimeStream(self.layout, self.switching, false_rate)

    @property
    def _driver(self) -> str | None:
        driver = self.switching.driver
        return None if driver is None else self.layout.input_names[driver.index]

    def _rows(self) -> list[dict[str, Any]]:
        rows = zip(self.names, self.shares, self.stays, strict=True)
        return [{"regime": name, "share": share, "mean_stay": stay} for name, share, stay in rows]

    def table(self) -> Any:
        """Return each regime's share, mean stay and delays, as a pandas table."""
        return data_frame(self._rows()).assign(delays=[m.delays.tolist() for m in self.regimes])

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


bind("regime_model", RegimeModel, RegimeModel.of)
