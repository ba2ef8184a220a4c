"""Run every benchmark, each in a process of its own, and print Markdown tables."""

import subprocess
import sys

for (
    name
) in ["cost", "kleinfeld", "simulation", "simulated", "verdicts", "equation_fits", "measured", "regimes", "speed"]:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
