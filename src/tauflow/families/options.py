"""The options of `fit`, checked."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow.checks import as_count
from tauflow.discovery.choices import Choices
from tauflow.discovery.wide import JOINTLY
from tauflow.engine.distributed import Kernel
from tauflow.equations.equations import Equations
from tauflow.errors import TauflowError
from tauflow.progress import reporter
from tauflow.training.scaling import POWERS


@dataclass(frozen=True, eq=False)
class Options(Choices):
    """All the arguments of `tauflow.fit` but the data, which it describes."""

    delays: Sequence[float] | None = None
    input_delays: Sequence[float] | None = None
    max_delay: float | None = None
    transform: str | None = None
    seasonal: bool | None = None
    outliers: bool = True
    jointly: int = JOINTLY
    regimes: int | str | None = None
    labels: Any = None
    driver: int | str | None = None
    model: Any = None
    bounds: Mapping[str, Any] | None = None
    fixed: Any = None
    process_noise: bool = True
    families: Sequence[Callable[..., Any]] = ()
    effort: float = 1.0
    seed: int = 0
    progress: bool | None = False

    def __post_init__(self) -> None:
        super().__post_init__()
        as_count(self.seed, "seed", 0, 2**63 - 1)
        if not isinstance(self.effort, int | float) or not 0.1 <= self.effort <= 100:
            raise TauflowError(f"effort must be a number from 0.1 to 100, not {self.effort!r}.")
        if self.outliers not in (True, False):
            raise TauflowError(f"outliers must be True or False, not {self.outliers!r:.60}.")
        if self.transform not in (None, *POWERS):
            raise TauflowError(
                f"transform must be 'none', 'sqrt' or 'log', not {self.transform!r}."
            )
        if not isinstance(self.families, Sequence) or not all(map(callable, self.families)):
            raise TauflowError(f"families must be a list of classes, not {self.families!r:.60}.")
        for given in (self.delays, self.input_delays):
            for delay in given if isinstance(given, list | tuple) else [given]:
                if isinstance(delay, Kernel):
                    raise TauflowError(
                        f"fit takes delays as plain times, and would lose the width of {delay!r}. "
                        f"Pass model=DelayNetwork([{delay!r}]) instead."
                    )
        self._check_together()

    def _check_together(self) -> None:
        """Refuse options that contradict each other, or that would have no effect."""
        if self.demand_a_shape and self.delays is not None and len(self.delays):
            raise TauflowError(
                "delays cannot be combined with integrating or hidden_states. Drop one."
            )
        for_equations = self.bounds is not None or self.fixed is not None or not self.process_noise
        if for_equations and not isinstance(self.model, Equations):
            raise TauflowError("bounds, fixed and process_noise need model=Equations(...).")
        form = self.delays, self.input_delays, self.max_delay, self.transform, self.seasonal
        shaped = self.settled or not self.hold_inputs or any(each is not None for each in form)
        if self.model is not None and shaped:
            raise TauflowError(
                "Your model has its own delays, size and form. Set them there, and leave out the "
                "options that choose them, such as delays, width, latent or hold_inputs."
            )
        if self.changing and (self.model is not None or self.seasonal or self.hidden_states):
            raise TauflowError(
                "Regimes cannot be combined with model=, seasonal= or hidden_states=. Drop one."
            )
        if self.families and (self.model is not None or self.changing):
            raise TauflowError("families cannot be combined with model= or regimes. Drop one.")

    def check_inputs(self, names: Sequence[str]) -> None:
        late = self.input_delays is not None and np.any(self.input_delays)
        if self.feedthrough and (late or not names):
            raise TauflowError("feedthrough needs an input, and one without a given dead time.")

    @property
    def changing(self) -> bool:
        """Whether the system is to switch or drift."""
        return any(each is not None for each in (self.regimes, self.labels, self.driver))

    @property
    def admit_learners(self) -> bool:
        """Whether the model may be more than networks: a form or a delay binds only those."""
        given = [each for each in (self.delays, self.input_delays) if each is not None]
        bound = self.settled or any(map(np.size, given)) or self.model is not None
        return not (bound or self.changing)

    @functools.cached_property
    def report(self) -> Callable[[str], None]:
        """Announces a stage."""
        return reporter(self.progress)
