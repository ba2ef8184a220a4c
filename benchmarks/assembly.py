"""Count packed and scalar floating-point arithmetic in the compiled kernels (x86-64)."""

import platform
import re
import tempfile

import numpy as np

import tauflow
from benchmarks.common import isolated, print_table
from tauflow.engine import sweeps
from tauflow.engine.compiling import address_of
from tauflow.engine.simd.calls import ACCUMULATE_SIGNATURE, PASS_SIGNATURE

_ARITHMETIC = re.compile(r"^\s+v?(?:add|sub|mul|div|min|max|fn?m(?:add|sub)\d+)([ps])d\s(.*)", re.M)


def count_arithmetic(assembly: str) -> tuple[int, int, str]:
    """Return the numbers of packed and scalar instructions, and the registers of the packed."""
    found = _ARITHMETIC.findall(assembly)
    packed = [operands for kind, operands in found if kind == "p"]
    registers = sorted(set(re.findall("[xyz]mm", " ".join(packed))))
    return len(packed), len(found) - len(packed), ", ".join(registers)


def _listings() -> dict[str, str]:
    network = tauflow.DelayNetwork(delays=[5.0])
    cost = tauflow.WindowCost(network, np.sin(np.arange(100.0)))
    for algorithm in ("tdrl", "rtrl"):
        cost.value_and_gradient(network.weights, algorithm)
    field = network.system.dynamics.field
    passes = {
        "perceptron: evaluate": address_of(field.evaluate, PASS_SIGNATURE).compiled,
        "perceptron: pull back": address_of(field.pull_back, PASS_SIGNATURE).compiled,
        "perceptron: accumulate": address_of(field.accumulate, ACCUMULATE_SIGNATURE).compiled,
    }
    # A C callback has no public inspect_asm.
    return {name: compiled._library.get_asm_str() for name, compiled in passes.items()} | {
        f"sweep: {name}": "\n".join(getattr(sweeps, name).inspect_asm().values())
        for name in ("forward", "adjoint", "tangent")
    }


def main() -> None:
    if platform.machine() != "x86_64":
        print(f"\nThe assembly is not checked: this is {platform.machine()}, not x86-64.")
        return
    # Code that comes from the disk cache has no listing.
    with tempfile.TemporaryDirectory() as empty:
        listings = isolated(_listings, NUMBA_CACHE_DIR=empty)
    rows = [(name, *count_arithmetic(listing)) for name, listing in listings.items()]
    print_table("Arithmetic instructions", ["Routine", "Packed", "Scalar", "Registers"], rows)
    if failed := [name for name, packed, scalar, _ in rows if scalar or not packed]:
        raise SystemExit(f"Not wholly vectorised: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
