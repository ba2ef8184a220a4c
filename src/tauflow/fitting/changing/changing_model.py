"""What models of switching and of drift share."""

import abc
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.blas import single_blas
from tauflow.data.arguments import one_or_list
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.fitting.changing.segmentation import Segmentation
from tauflow.fitting.changing.streams import Stream
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.model import Model
from tauflow.fitting.validation import Validation
from tauflow.training.preparation import grid_steps
from tauflow.training.samples import Samples


@dataclass(frozen=True, eq=False, repr=False)
class ChangingModel(Model, abc.ABC):
    """A `Model` whose fields follow from its parts, so that a file holds only the parts."""

    ensemble: Ensemble = field(init=False)
    discovery: Delays = field(init=False)
    validation: Validation = field(init=False)
    recent: Floats = field(init=False)

    def _derive(self, **values: Any) -> None:
        vars(self).update(values)

    @single_blas
    def segment(self, data: Any, inputs: Any = None, *, time: Any = None) -> Any:
        """Infer the regime, or the context, of every sample from the whole of its recording.

        Parameters
        ----------
        data : array of shape (n,) or (n, channels), table, Record, or a list of these
        inputs : array of shape (n,) or (n, inputs), optional
        time : array of shape (n,), optional

        Returns
        -------
        Segmentation, or a list of them for a list or a table of several recordings
        """
        results = []
        for record in self.layout.whole_records(data, time, inputs):
            rows = rows_of_samples(record, self.dt)
            results.append(self._segmented(record, self._samples(record), rows))
        return one_or_list(data, results)

    @abc.abstractmethod
    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation: ...

    @abc.abstractmethod
    def stream(self) -> Stream:
        """Return a `Stream`, which follows the regime or the context sample by sample."""


def rows_of_samples(record: Record, dt: float) -> Ints:
    """Return the row of `as_samples` that each sample of a recording falls on."""
    steps = np.rint(grid_steps(record, dt)).astype(int)
    return steps - steps[0]
