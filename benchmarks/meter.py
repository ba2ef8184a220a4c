"""Runs in a new process, and prints what one operation of `benchmarks.speed` costs. Needs Linux.

It imports next to nothing, so that the memory is the operation's own. The peak is read from
``/proc``, because ``getrusage`` would hand down that of the process that started this one.
"""

import json
import os
import pickle
import runpy
import sys
import time

MARK = "cost: "
_LONG = 3  # Seconds, beside which starting up hardly counts.


def _processes():
    workers = getattr(sys.modules.get("multiprocessing"), "active_children", list)()
    return [os.getpid(), *(worker.pid for worker in workers)]


def _status(process, part):
    with open(f"/proc/{process}/{part}") as file:
        return file.read()


def _processor_seconds():
    ticks = [_status(p, "stat").rpartition(")")[2].split()[11:13] for p in _processes()[1:]]
    return time.process_time() + sum(int(a) + int(b) for a, b in ticks) / os.sysconf("SC_CLK_TCK")


def _report(**figures):
    peaks = [int(_status(p, "status").partition("VmHWM:")[2].split()[0]) for p in _processes()]
    print(f"\n{MARK}{json.dumps(figures | {'megabytes': sum(peaks) / 1024})}", file=sys.stderr)


def command(*arguments):
    """Run ``tauflow`` as its command does."""
    sys.argv[1:] = arguments
    try:
        runpy.run_module("tauflow", run_name="__main__")
    finally:
        _report(processor=_processor_seconds())


def python(expression, *files):
    """Time an expression with the variables in each file. They grow, so each peak is its own."""
    import tauflow

    for file in files:
        with open(file, "rb") as stream:
            variables = pickle.load(stream) | {"tauflow": tauflow}
        # The very first call also imports modules and loads compiled code.
        for _ in range(2 if file == files[0] else 1):
            result, start, used = None, time.perf_counter(), _processor_seconds()
            result = eval(expression, variables)
            seconds, processor = time.perf_counter() - start, _processor_seconds() - used
            if seconds > _LONG:
                break
        text = result if isinstance(result, str) else ""
        _report(seconds=seconds, processor=processor, text=text)
        del result


if __name__ == "__main__":
    {"command": command, "python": python}[sys.argv[1]](*sys.argv[2:])
