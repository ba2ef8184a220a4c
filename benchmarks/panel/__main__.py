"""``python -m benchmarks.panel``. `docs/benchmarks.md` has the protocols."""

import argparse
from pathlib import Path

from benchmarks.panel import chaotic, competitions, measured, updates

SECTIONS = {
    "measured": measured.main,
    "chaotic": chaotic.main,
    "competitions": competitions.main,
    "updates": updates.main,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.panel")
    parser.add_argument("--only", choices=SECTIONS, help="run one section")
    parser.add_argument("--quick", action="store_true", help="take every third series")
    parser.add_argument("--series", nargs="+", default=(), metavar="NAME", help="take only these")
    parser.add_argument("--peers", action="store_true", help="rerun the peers too")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scores", type=Path, metavar="FOLDER", help="write every score there")
    options = parser.parse_args()
    for name, section in SECTIONS.items():
        scores = section(options) if options.only in (None, name) else None
        if options.scores and scores is not None:
            options.scores.mkdir(parents=True, exist_ok=True)
            scores.to_csv(options.scores / f"{name}.csv", index=False)
