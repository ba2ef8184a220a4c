"""Time and peak memory of each operation, in a process of its own, from small to very large."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.series import Chaotic, ikeda_rate, mackey_glass, with_noise


def measure(*command, **settings):
    """Return the seconds, the peak megabytes and the standard error of a command."""
    start, environment = time.perf_counter(), os.environ | settings
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{output}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def command_line(*arguments, **settings):
    return measure(sys.executable, "-m", "tauflow", *map(str, arguments), **settings)


def in_python(folder, statement):
    """Time a statement alone. It sees ``y`` and ``model``, and runs twice if it is quick."""
    program = f"""
import pathlib, time, numpy, tauflow
y, path = numpy.load(r"{folder / "y.npy"}"), pathlib.Path(r"{folder / "model.tauflow"}")
model = tauflow.load(path) if path.exists() else None
for _ in range(2):
    start = time.perf_counter()
    result = {statement}
    if (seconds := time.perf_counter() - start) > 3:
        break
print(getattr(result, "delays", ""), seconds)
"""
    _, megabytes, output = measure(sys.executable, "-c", program)
    found, _, seconds = output.strip().rpartition(" ")
    return float(seconds), megabytes, found


def write(folder, y):
    np.save(folder / "y.npy", y)
    names = ",".join(f"x{i}" for i in range(y.shape[1]))
    np.savetxt(folder / "y.csv", y, "%.8g", ",", header=names, comments="")


def cell(seconds, megabytes, _):
    return f"{float(f'{seconds:.2g}'):g} s, {megabytes:.0f} MB"


def operations(folder):
    data, model = folder / "y.csv", folder / "model.tauflow"
    cases = {
        "fit": ("tauflow.fit(y)", ["fit", data, "-o", model]),
        "read, inspect": (f"tauflow.read(r'{data}')", ["inspect", data]),
        "delays": ("tauflow.find_delays(y)", ["delays", data]),
        "forecast, 100 steps": (
            "model.forecast(y, 100)",
            ["forecast", model, data, "--steps", 100],
        ),
        "smooth": ("model.smooth(y)", ["smooth", model, data]),
        "backtest": ("model.backtest(y, 20)", ["backtest", data, "--model", model, "--steps", 20]),
        "lyapunov, analyze": ("model.lyapunov(2)", ["analyze", model]),
        "load": ("tauflow.load(path)", None),
    }
    sizes, rows = (300, 3000, 30_000), {}
    for size in sizes:
        write(folder, with_noise(mackey_glass().sample(size), 0.05))
        for name, (statement, arguments) in cases.items():
            if arguments:
                rows.setdefault((name, "command line"), []).append(cell(*command_line(*arguments)))
            rows.setdefault((name, "Python"), []).append(cell(*in_python(folder, statement)))
    headings = ["Operation", "Through", *(f"{size:,} samples" for size in sizes)]
    print_table("Mackey-Glass at 5 % noise", headings, [[*key, *row] for key, row in rows.items()])


def start_up(folder):
    write(folder, with_noise(mackey_glass().sample(300), 0.05))
    rows = [["tauflow --help", cell(*command_line("--help")), ""]]
    for name in ("The first fit ever", "The next one"):
        result = command_line("fit", folder / "y.csv", NUMBA_CACHE_DIR=str(folder / "cache"))
        rows.append([name, cell(*result), "yes" if "compiling" in result[2] else "no"])
    print_table("Starting up", ["Command", "Cost", "Says that it compiles"], rows)


def extremes(folder):
    laser = Chaotic(ikeda_rate, (1.0,), 0.25, 0, (500.0,))
    channels = [mackey_glass(17 + 0.65 * i).sample(10_000, i) for i in range(20)]
    cases = {
        "100 samples": (mackey_glass().sample(100), "1 s"),
        "A delay of 2,000 in 100,000 samples": (laser.sample(100_000, substeps=4), "60 s, 2 GB"),
        "A million samples": (mackey_glass().sample(1_000_000, substeps=2), "120 s, 2 GB"),
        "Twenty channels of 10,000": (np.hstack(channels), "120 s"),
    }
    rows = []
    for name, (clean, target) in cases.items():
        np.save(folder / "y.npy", with_noise(clean, 0.05))
        result = in_python(folder, "tauflow.fit(y)")
        found = result[2].strip("[]").split()
        delays = (
            ", ".join(f"{float(d):.2f}" for d in found)
            if len(found) < 3
            else f"{len(found)} delays"
        )
        rows.append([name, cell(*result), target, delays or "none"])
    print_table("Default fits at 5 % noise", ["Data", "Cost", "Target", "Delays found"], rows)


def main(sections=()):
    for section in (start_up, operations, extremes):
        if not sections or section.__name__ in sections:
            with tempfile.TemporaryDirectory() as folder:
                section(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
