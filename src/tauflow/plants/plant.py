"""The low-order model of all the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.output import Output
from tauflow.plants.pair import Form, Pair


@dataclass(frozen=True, eq=False)
class Plant:
    """Its pairs are in samples and in the data's units, and read inputs that are held.

    ``usual`` and ``spread`` are those of the inputs. Unless it is to ``hold_inputs``, they move
    between samples, which makes every dead time half a sample longer.
    """

    outputs: tuple[Output, ...]
    usual: Floats
    spread: Floats
    hold_inputs: bool
    fed_back: tuple[int, ...]  # The inputs that a controller sets.

    @property
    def settling(self) -> float:
        return max(pair.settling for output in self.outputs for pair in output.pairs)

    @property
    def carriers(self) -> list[int]:
        """The inputs that set a dead time."""
        return sorted({k for output in self.outputs for k in output.carriers if k is not None})

    def in_time(self, pair: Pair, dt: float) -> Pair:
        """Return a pair as it is in continuous time, where a sample takes ``dt``."""
        if not pair.form.gains:
            return pair
        dead_time = dt * max(pair.dead_time + 0.5 * (not self.hold_inputs), 0.0)
        gain = pair.gain / dt if pair.form.integrates else pair.gain
        return pair._replace(dead_time=dead_time, lag=dt * pair.lag, gain=gain)

    def rows(self, names: Sequence[str], dt: float) -> list[dict[str, Any]]:
        """Describe each pair. ``names`` are those of the outputs and then the inputs."""
        rows = []
        for name, output in zip(names, self.outputs, strict=False):
            for k, pair in enumerate(self.in_time(own, dt) for own in output.pairs):
                errors = output.errors[k] * [1 / dt if pair.form.integrates else 1, dt, dt]
                labels = {"input": names[len(self.outputs) + k], "output": name}
                flow = None if pair.carrier is None else names[len(self.outputs) + pair.carrier]
                more = {"varies_with": flow, "at_flow": pair.flow if flow else np.nan}
                rows.append(
                    labels | _facts(pair, errors) | more | {"in_a_loop": k in self.fed_back}
                )
        return rows


def _facts(pair: Pair, errors: Floats) -> dict[str, Any]:
    form, (longer, shorter) = pair.form, pair.time_constants
    gain = np.nan if form is Form.UNTESTED else pair.gain
    values = {"gain": gain, "time_constant": longer, "dead_time": pair.dead_time}
    facts: dict[str, Any] = {"form": pair.kind}
    for (name, value), error in zip(values.items(), errors.tolist(), strict=True):
        value = value if form.gains or name == "gain" else np.nan
        facts |= {name: value, f"{name}_error": error if form.gains and value == value else np.nan}
    return facts | {
        "second_time_constant": shorter,
        "damping": pair.damping if form.timings == 3 else np.nan,
        "lead": pair.kick * pair.lag / pair.gain if pair.kick else np.nan,
    }
