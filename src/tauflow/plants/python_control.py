"""Hand a `Plant` to the python-control library."""

from typing import Any

import numpy as np

from tauflow.checks import as_count
from tauflow.errors import TauflowError
from tauflow.plants.pair import Form, Pair
from tauflow.plants.plant import Plant

_HIGHEST_ORDER = 12  # Padé's polynomials lose their digits beyond it.


def transfer_function(
    plant: Plant, outputs: tuple[str, ...], inputs: tuple[str, ...], dt: float, pade: int | None
) -> Any:
    """Take the argument of `Model.to_control`."""
    try:
        import control
    except ImportError:
        raise TauflowError(
            'to_control needs python-control: pip install "tauflow[control]".'
        ) from None

    def polynomials(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
        if pair.form is Form.UNTESTED:
            raise TauflowError("An input never moved, so its effect is not known. Leave it out.")
        if not pair.form.gains:
            return np.zeros(1), np.ones(1)
        if pade is None:
            whole, above, below = plant.in_time(pair, 1.0).sampled()
            return above, np.pad(below, (0, whole + 1))
        pair = plant.in_time(pair, dt)
        delay = control.pade(pair.dead_time, as_count(pade, "pade", 0, _HIGHEST_ORDER))
        return np.polymul(pair.polynomials[0], delay[0]), np.polymul(pair.polynomials[1], delay[1])

    rows = [[polynomials(pair) for pair in output.pairs] for output in plant.outputs]
    above, below = ([[own[side] for own in row] for row in rows] for side in (0, 1))
    # It reads a dot in a name as that of a subsystem.
    labels = [[name.replace(".", "_") for name in names] for names in (inputs, outputs)]
    return control.tf(above, below, dt if pade is None else 0, inputs=labels[0], outputs=labels[1])
