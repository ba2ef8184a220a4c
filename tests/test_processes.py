"""tauflow in threads, in forked and spawned processes, and from a read-only install."""

import copy
import functools
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import tauflow
from tauflow import threads
from tauflow.blas import single_blas
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.parallel import parallel_map
from tauflow.training.gaps import train_filler
from tauflow.training.lag_training import effects
from tauflow.training.samples import Samples

NOTICE = "compiling for this machine"
FIT = functools.partial(tauflow.fit, delays=[17.0], effort=0.1)


@pytest.fixture(scope="module")
def series():
    return tauflow.systems.mackey_glass().generate(200, noise=0.02)


@pytest.fixture(scope="module")
def model(series):
    return FIT(series)


@pytest.fixture(scope="module")
def calls(model, series):
    """Calls of objects that hold compiled code, each made once so that its caches are full."""
    network, column = tauflow.DelayNetwork([2.3], 2), series[:, None]
    equations = tauflow.Equations("x' = -a*x(t-tau)", a=0.2, tau=1.4)
    selector = tauflow.AmplitudeSelector([0.9], source="state", softness=0.3)
    blend = tauflow.OperationalMap([network, tauflow.DelayNetwork([2.3], 2, seed=1)], selector)
    stepper = Stepper(network.system, Scheme(), 4, learn_delays=True)
    trained, history = train_filler(Samples.of(column)), Samples.of(column)
    calls = [
        functools.partial(stepper.linearise, network.weights, column, np.array([20])),
        functools.partial(effects, trained),
        trained.likelihood.row_values,
        functools.partial(model.members[0].forecaster.forecast, history, np.empty((1, 5, 0)), 0.9),
        functools.partial(model.smooth, series),
    ]
    for each in (network, equations, blend):
        cost = tauflow.WindowCost(each, series, window=5, learn_delays=True)
        calls.append(functools.partial(cost.value_and_gradient, cost.parameters))
    return calls, [call() for call in calls]


def test_deep_copies_give_the_same_results(calls):
    np.testing.assert_equal([call() for call in copy.deepcopy(calls[0])], calls[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process_gives_the_same_results_without_compiling(
    method, calls, model, series, capfd
):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    capfd.readouterr()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        results = [pool.submit(call).result(120) for call in calls[0]]
        fitted = pool.submit(FIT, series).result(120)
    np.testing.assert_equal(results, calls[1])
    assert np.array_equal(fitted.forecast(series, 9).upper, model.forecast(series, 9).upper)
    assert NOTICE not in capfd.readouterr().err


def test_threads_fit_at_once_and_share_models_and_costs(calls, model, series):
    fresh = pickle.loads(pickle.dumps(calls[0]))
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(FIT, series) for _ in range(2)]
        results = [[pool.submit(call) for _ in range(3)] for call in fresh]
    for futures, expected in zip(results, calls[1], strict=True):
        np.testing.assert_equal([future.result() for future in futures], [expected] * 3)
    for future in fits:
        assert np.array_equal(future.result().network.weights, model.network.weights)


def test_blas_is_held_to_one_thread_whichever_thread_calls():
    program = """
import concurrent.futures, threadpoolctl
from tauflow.blas import single_blas
count = lambda: max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
inside = single_blas(count)
print(inside(), concurrent.futures.ThreadPoolExecutor().submit(inside).result())
threadpoolctl.threadpool_limits(2)
print(inside(), count())
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["1", "1", "1", "2"]


class SharedBlas:
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


class OpenMpBlas(SharedBlas, threading.local):
    """Each thread has a limit of its own."""


@pytest.mark.parametrize("kind", [SharedBlas, OpenMpBlas])
def test_blas_is_limited_in_workers_and_restored_after_callers_that_overlap(kind, monkeypatch):
    monkeypatch.setenv("TAUFLOW_THREADS", "2")
    monkeypatch.setitem(vars(single_blas), "_libraries", [library := kind()])
    assert parallel_map(lambda _: library.num_threads, range(4)) == [1] * 4
    with ThreadPoolExecutor(1) as other:
        with single_blas:
            other.submit(single_blas.__enter__).result()
        assert other.submit(lambda: library.num_threads).result() == 1
        other.submit(single_blas.__exit__).result()
        assert other.submit(lambda: library.num_threads).result() == library.num_threads == 4


@pytest.mark.parametrize("backend", [{}, {"backend": "threading"}, {"backend": "loky"}])
def test_one_job_at_a_time_means_one_thread(backend, monkeypatch):
    def workers(_):
        return os.getpid(), *threads.thread_map(lambda _: threading.get_ident(), range(2))

    monkeypatch.setenv("TAUFLOW_THREADS", "2")
    with joblib.parallel_config(n_jobs=1, **backend):
        found = {workers(0), *parallel_map(workers, range(3), processes=True)}
    assert found == {(os.getpid(), threading.get_ident(), threading.get_ident())}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_backend_that_cannot_stream_its_results():
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        powers, processes = zip(*parallel_map(lambda k: (2**k, os.getpid()), range(3)), strict=True)
    assert powers == (1, 2, 4)
    assert os.getpid() not in processes


def test_under_a_quota_joblib_counts_the_cores(tmp_path, monkeypatch):
    for name in ("TAUFLOW_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    (quota := tmp_path / "cpu.max").write_text("3700000 100000")
    monkeypatch.setattr(threads, "_QUOTAS", [quota])
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 37)
    assert threads.thread_count() == 37
    with joblib.parallel_config(n_jobs=-2):
        assert threads.thread_count() == 36


_PROGRAM = """
import os, sys, numpy, tauflow
from concurrent.futures import ThreadPoolExecutor
folder = os.path.dirname(tauflow.__file__)
assert folder.startswith(sys.argv[1]) and not os.access(folder, os.W_OK)
network, WindowCost = tauflow.DelayNetwork([2.0], 2), tauflow.WindowCost
def value(_):
    return WindowCost(network, numpy.sin(numpy.arange(30)), window=3).value(network.weights)
print(*set(ThreadPoolExecutor(2).map(value, range(2))))
"""


@pytest.fixture
def install():
    """A copy of the package with no compiled code, in a folder that cannot be written to."""
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), Path(tauflow.__file__).parent
        shutil.copytree(source, folder / "tauflow", ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "home").mkdir()
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555)
        yield folder


def run_from(install):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_", "TAUFLOW_"))}
    environment = kept | {"PYTHONPATH": str(install), "HOME": str(install / "home")}
    command = [sys.executable, "-c", _PROGRAM, str(install)]
    if os.geteuid() == 0:  # Permissions bind root only once it gives up the right to override them.
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to be bound by permissions")
        command[:0] = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    run = subprocess.run(command, env=environment, cwd=install, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    network = tauflow.DelayNetwork([2.0], 2)
    cost = tauflow.WindowCost(network, np.sin(np.arange(30)), window=3)
    assert float(run.stdout) == pytest.approx(cost.value(network.weights))
    return run.stderr.count(NOTICE)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_install_compiles_once_into_the_home_folder(install):
    def files():
        return {path: path.stat().st_mtime_ns for path in (install / "home").rglob("*.nb?")}

    (install / "home").chmod(0o755)
    assert run_from(install) == 1
    assert (compiled := files())
    assert run_from(install) == 0
    assert files() == compiled


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.slow
def test_it_runs_with_nowhere_to_write(install):
    assert run_from(install) == 1
