"""The quickest sound model, for data whose proper fit was cut short."""

from collections.abc import Sequence

from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.fitting.assembly import recent_rows
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.fitting.supplied.fit import validated
from tauflow.fitting.validation import Split
from tauflow.training.preparation import prepare

_NOTE = "The fit was interrupted before these signals were done, so this is a plain autoregression."


def stopgap(records: Sequence[Record]) -> Model:
    """Return the autoregression that fills gaps as a model, with its error on held-out data."""
    prepared = prepare(records)
    samples, extent = prepared.samples, Extent.of(prepared.samples)
    selection = validated(None, prepared, Split.of(samples), extent, 0)
    linear = Member.of(prepared.filler.network, prepared.filler.posterior, prepared.scaling, 0)
    ensemble = Ensemble((linear,), linear, None, extent, selection.widening, prepared.contaminated)
    delays = Delays(Layout.of(records[0], prepared.dt), (), "not searched")
    notes = (*prepared.notes, _NOTE)
    return Model(ensemble, delays, selection.validation, recent_rows(samples, ensemble), notes)
