"""Run a long fit's stages of independent jobs, so that Ctrl-C still leaves a model."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tauflow.fitting.finished import Finished
from tauflow.parallel import parallel_map
from tauflow.results.model import INTERRUPTED


@dataclass
class Stages:
    """Runs the jobs of each stage. After Ctrl-C, all that is left is done in a hurry."""

    processes: bool
    report: Callable[[str], None]
    interrupted: bool = False

    def run[Job, Result](
        self,
        stage: str,
        work: Callable[[Job], Result],
        hurried: Callable[[int], Result],
        jobs: Sequence[Job],
    ) -> list[Result]:
        kept = Finished()

        def done(count: int) -> None:
            self.report(f"{count} of {len(jobs)} done")

        if not self.interrupted:
            self.report(stage)
            try:
                return parallel_map(work, jobs, processes=self.processes, done=done, keep=kept.keep)
            except KeyboardInterrupt:
                warnings.warn(f"{INTERRUPTED} Interrupt again to abandon it.", stacklevel=2)
                self.interrupted = True
        return parallel_map(lambda k: kept.get(k) or hurried(k), range(len(jobs)))
