"""Say on standard error which stage a long job has reached."""

import sys
import time
from collections.abc import Callable


def reporter(show: bool | None) -> Callable[[str], None]:
    """Return a function that announces a stage. None means: only to a terminal."""
    start = time.monotonic()

    def report(stage: str) -> None:
        if show or (show is None and sys.stderr is not None and sys.stderr.isatty()):
            print(f"[{time.monotonic() - start:5.1f} s] {stage}", file=sys.stderr, flush=True)

    return report
