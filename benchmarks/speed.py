"""Time and peak memory of each operation, in a process of its own, from small to very large.

    python -m benchmarks.speed [--processor] [NAME ...]

A name is a section (start_up, operations, extremes) or an operation, such as "fit drift".
"""

import argparse
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tauflow
from benchmarks import meter
from benchmarks.common import print_table
from benchmarks.operations import OPERATIONS, VARIABLES
from benchmarks.series import Chaotic, ikeda_rate, mackey_glass, with_noise


@dataclass
class Bench:
    """Runs things in ``folder``. ``clock`` is "seconds" of the wall clock, or "processor"."""

    folder: Path
    clock: str = "seconds"

    def _run(self, *arguments, **settings):
        start = time.perf_counter()
        run = subprocess.run(
            [sys.executable, "-P", meter.__file__, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        whole = {"seconds": time.perf_counter() - start, "compiled": "compiling" in run.stderr}
        if run.returncode:
            raise SystemExit(f"{arguments} failed:\n{run.stderr}")
        return [whole | json.loads(line) for line in re.findall(f"{meter.MARK}(.*)", run.stderr)]

    def _file(self, name, n):
        """Return the name of a file that holds a variable. A number stands for itself."""
        value = VARIABLES[name](n)
        if isinstance(value, int):
            return str(value)
        if not isinstance(value, np.ndarray):
            tauflow.save(value, self.folder / f"{name}.tauflow")
            return f"{name}.tauflow"
        if not (path := self.folder / f"{name}-{n}.csv").exists():
            heading = " ".join(f"x{k or ''}" for k in range(value.size // len(value)))
            np.savetxt(path, value, "%.8g", header=heading, comments="")
        return path.name

    def command(self, line, n=0, **settings):
        words = re.sub(r"{(\w+)}", lambda match: self._file(match[1], n), line).split()
        return self._run("command", *words, **settings)[0]

    def python(self, expression, cases):
        """Return the cost of an expression with each of several dicts of variables."""
        files = [self.folder / f"{number}.pickle" for number in range(len(cases))]
        for file, variables in zip(files, cases, strict=True):
            file.write_bytes(pickle.dumps(variables))
        return self._run("python", expression, *files)

    def variables(self, expression, n):
        names = compile(expression, "", "eval").co_names
        files = {name: self._file(name[:-5], n) for name in names if name.endswith("_file")}
        return files | {name: VARIABLES[name](n) for name in names if name in VARIABLES}

    def cell(self, cost):
        return f"{float(f'{cost[self.clock]:.2g}'):g} s, {cost['megabytes']:.0f} MB"


def operation_costs(bench, operation):
    _, sizes, _, python, command = operation
    costs = {}
    if python:
        costs["Python"] = bench.python(python, [bench.variables(python, n) for n in sizes])
    if command:
        costs["command"] = [bench.command(command, n) for n in sizes]
    return costs


def operation_rows(bench, operation):
    name, sizes, unit, *_ = operation
    costs = operation_costs(bench, operation)
    if any(cost["compiled"] for own in costs.values() for cost in own):
        costs = operation_costs(bench, operation)  # What is compiled once is no part of its cost.
    size = f"{' / '.join(f'{n:,}' for n in sizes)} {unit}" if unit else ""
    for through, own in costs.items():
        cells = [*map(bench.cell, own)]
        yield [name, through, size, *(cells if unit else ["", *cells, ""])]


def operations(bench, chosen=OPERATIONS):
    rows = (row for operation in chosen for row in operation_rows(bench, operation))
    headings = ["Operation", "Through", "Sizes", "Small", "Usual", "Ten times that"]
    print_table("Every operation", headings, rows)


def start_up(bench):
    rows = [["tauflow --help", bench.cell(bench.command("--help")), ""]]
    for name in ("The first fit ever", "The next one"):
        cost = bench.command("fit {y}", 300, NUMBA_CACHE_DIR=str(bench.folder / "cache"))
        rows.append([name, bench.cell(cost), "yes" if cost["compiled"] else "no"])
    print_table("Starting up", ["Command", "Cost", "Says that it compiles"], rows)


def extremes(bench):
    laser = Chaotic(ikeda_rate, (1.0,), 0.25, 0, (500.0,))
    channels = [mackey_glass(17 + 0.65 * i).sample(10_000, i) for i in range(20)]
    cases = {
        "100 samples": (mackey_glass().sample(100), "1 s"),
        "A delay of 2,000 in 100,000 samples": (laser.sample(100_000, substeps=4), "60 s, 2 GB"),
        "A million samples": (mackey_glass().sample(1_000_000, substeps=2), "120 s, 2 GB"),
        "Twenty channels of 10,000": (np.hstack(channels), "120 s"),
    }
    rows, fit = [], "' '.join(f'{delay:.2f}' for delay in tauflow.fit(y).delays)"
    for name, (clean, target) in cases.items():
        (cost,) = bench.python(fit, [{"y": with_noise(clean, 0.05)}])
        found = cost["text"].split()
        delays = ", ".join(found) if len(found) < 3 else f"{len(found)} delays"
        rows.append([name, bench.cell(cost), target, delays or "none"])
    print_table("Default fits at 5 % noise", ["Data", "Cost", "Target", "Delays found"], rows)


def main():
    sections = {section.__name__: section for section in (start_up, operations, extremes)}
    known = {operation.name: operation for operation in OPERATIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(sections))
    parser.add_argument("--processor", action="store_true", help="processor time, of all cores")
    options = parser.parse_args()
    if unknown := set(options.names) - {*sections, *known}:
        parser.error(f"{sorted(unknown)} are not among {[*sections, *known]}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TAUFLOW_CACHE_DIR"] = folder  # No equations are compiled already.
        bench = Bench(Path(folder), "processor" if options.processor else "seconds")
        for name in filter(sections.get, options.names):
            sections[name](bench)
        if chosen := [known[name] for name in options.names if name in known]:
            operations(bench, chosen)


if __name__ == "__main__":
    main()
