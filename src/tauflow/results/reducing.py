"""A low-order model that answers as a network does near an operating point."""

import numpy as np

from tauflow.analysis.responses import step_response
from tauflow.analysis.subject import Subject
from tauflow.data.layout import Layout
from tauflow.errors import TauflowError
from tauflow.plants.output import Output
from tauflow.plants.plant import Plant
from tauflow.plants.search import choose_pair


def reduced(subject: Subject, layout: Layout, inputs: object) -> Plant:
    """Fit each pair to its response to a small step. ``inputs`` are as for `step_response`."""
    if not subject.input_names:
        raise TauflowError("The model has no inputs, so there is nothing to control it by.")
    outputs = []
    for output in subject.variables[: len(layout.signal_names)]:
        steps = (
            step_response(subject, source, output, inputs=inputs) for source in subject.input_names
        )
        outputs.append(
            Output.exact(
                [
                    choose_pair(
                        np.interp(np.arange(0, own.time[-1], layout.dt), own.time, own.response)
                    )
                    for own in steps
                ]
            )
        )
    levels = subject.levels(inputs)
    return Plant(tuple(outputs), levels, 0 * levels, True, ())
