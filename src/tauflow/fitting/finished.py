"""The results of jobs that fit, which outlast an interrupt."""

from typing import Any

from tauflow.results.model import Model


class Finished(dict[int, Any]):
    """By position. Pass `keep` to `parallel_map`."""

    def keep(self, index: int, result: Any) -> None:
        self[index] = result
        if isinstance(result, Model) and result.interrupted:
            raise KeyboardInterrupt  # That fit took the interrupt for its own.
