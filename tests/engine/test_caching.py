"""Compiled code on disk is used again exactly when it is whole and current."""

import errno
import signal
import sys
import types

import numba
import pytest
from numba.core import codegen

from tauflow.engine.compiling import address_of, kernel

CALLEE = """
from tauflow.engine.compiling import routine
FACTOR = {factor}
@routine
def scaled(x):
    return x {operator} FACTOR
"""
CALLER = "import callee\ndef function(x):\n    return callee.scaled(x)\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Load the same caller as a new process would, beside some version of its callee."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "caller.py").write_text(CALLER)

    def load(factor=2, operator="*"):
        callee = CALLEE.format(factor=factor, operator=operator)
        for name, source in {"callee": callee, "caller": CALLER}.items():
            monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
            exec(compile(source, tmp_path / f"{name}.py", "exec"), vars(module))
        return module.function

    return load


def run(function):
    """Return the value at 5, and whether the code came from the disk."""
    compiled = kernel(function)
    return compiled(5), bool(compiled.stats.cache_hits)


def test_an_edit_to_a_callee_in_another_file_takes_effect(fresh):
    assert [run(fresh()), run(fresh())] == [(10, False), (10, True)]
    assert [run(fresh(3)), run(fresh(3, "+"))] == [(15, False), (8, False)]
    fields = [address_of(fresh(factor), "int64(int64)").compiled for factor in (2, 2, 3)]
    assert [(field.ctypes(5), field.cache_hits) for field in fields] == [(10, 0), (10, 1), (15, 0)]


def test_two_processors_share_no_file(fresh, tmp_path, monkeypatch):
    run(fresh())
    (first,) = tmp_path.rglob("*.nb?")
    before = first.read_bytes()
    monkeypatch.setattr(codegen.CPUCodegen, "magic_tuple", lambda _: ("another", "processor"))
    assert run(fresh()) == (10, False)
    assert first.read_bytes() == before


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_file_is_replaced(fresh, tmp_path, share):
    run(fresh())
    (path,) = tmp_path.rglob("*.nb?")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert [run(fresh()), run(fresh())] == [(10, False), (10, True)]


def test_a_full_disk_only_loses_the_cache(fresh, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert run(fresh()) == (10, False)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["caller.py"]


def test_ctrl_c_within_llvm_is_an_ordinary_interrupt(fresh, monkeypatch, request):
    def interrupt(engine, module):  # LLVM calls this by way of ctypes.
        monkeypatch.setattr(type(engine), "_find_module_ptr", original)
        signal.raise_signal(signal.SIGINT)
        return original(engine, module)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    original, compiled = codegen.ll.ExecutionEngine._find_module_ptr, kernel(fresh())
    monkeypatch.setattr(codegen.ll.ExecutionEngine, "_find_module_ptr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compiled(5)
    assert compiled(5) == 10
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
