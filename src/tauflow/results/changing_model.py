"""What models of switching and of drift share."""

import abc
from typing import Any

from tauflow.arrays import Ints
from tauflow.blas import single_blas
from tauflow.data.arguments import one_or_list
from tauflow.data.record import Record
from tauflow.results.alarms import FALSE_RATE
from tauflow.results.model import Model
from tauflow.results.segmentation import Segmentation
from tauflow.results.streams import Stream
from tauflow.training.preparation import rows_of_samples
from tauflow.training.samples import Samples


class ChangingModel(Model, abc.ABC):
    @single_blas
    def segment(self, data: Any, inputs: Any = None, *, time: Any = None) -> Any:
        """Infer the regime, or the context, of every sample from the whole of its recording.

        The arguments are as for `smooth`. Returns a `Segmentation`, or a list of them for a list or
        a table of several recordings.
        """
        results = []
        for record in self.layout.whole_records(data, time, inputs):
            rows = rows_of_samples(record, self.dt)
            results.append(self._segmented(record, self.grid.samples(record), rows))
        return one_or_list(data, results)

    @abc.abstractmethod
    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation: ...

    @abc.abstractmethod
    def stream(self, false_rate: float = FALSE_RATE) -> Stream:
        """Return a `Stream`, which follows the regime or the context, and raises alarms."""
