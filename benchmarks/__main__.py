"""Run every benchmark, each in a process of its own, and print Markdown tables."""

import subprocess
import sys

KERNELS = "cost", "kleinfeld", "simulation"
FITS = (
    "simulated",
    "populations",
    "verdicts",
    "links",
    "equation_fits",
    "panel",
    "plants",
    "dead_times",
    "regimes",
    "speed",
)

for name in KERNELS + FITS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
