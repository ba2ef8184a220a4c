"""The same results on threads, in processes and on a Dask cluster that these tests start."""

import json
import os
import signal
import socket
import threading
import time
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_info

import tauflow
from tauflow.cli import main
from tauflow.errors import DataError
from tauflow.parallel import cluster, parallel_map

distributed = pytest.importorskip("distributed")
LINEAR = {"width": 0, "delays": [], "effort": 0.1}
WALKS = list(np.random.default_rng(0).standard_normal((3, 80)).cumsum(axis=1))


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


def saved(model, folder):
    model.save(folder / "model.tauflow")
    return (folder / "model.tauflow").read_bytes()


def jobs_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_fit_its_backtest_and_a_sweep_have_the_same_bits_on_a_cluster(client, tmp_path):
    y = tauflow.systems.mackey_glass().generate(300, noise=0.03)

    def results():
        result = tauflow.backtest(y, 5, origins=20, effort=0.1)
        sweep = tauflow.bifurcation_diagram(
            tauflow.systems.mackey_glass(), "tau", [8, 12, 15], duration=300
        )
        return saved(result.models[0], tmp_path), result.upper.tobytes(), np.hstack(sweep.maxima)

    local, before = results(), jobs_run(client)
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_equal(results(), local)
    assert jobs_run(client) > before + 15


def test_jobs_keep_their_order_their_objects_and_one_blas_thread(client):
    @dataclass(eq=False)
    class Token:
        number: int

    def job(token):
        threads = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return token, os.getpid(), threads

    def widen():
        import scipy.linalg  # noqa: F401
        import threadpoolctl

        (setter := threading.Thread(target=threadpoolctl.threadpool_limits, args=[2])).start()
        setter.join()

    client.run(widen)
    tokens = [Token(number) for number in range(5)]
    with cluster(client.scheduler.address):
        returned, processes, threads = zip(*parallel_map(job, tokens), strict=True)
    assert list(returned) == tokens
    assert os.getpid() not in processes
    assert set.union(*threads) == {1}


def test_local_processes_return_results_in_order(monkeypatch):
    monkeypatch.setenv("TAUFLOW_THREADS", "2")
    counts = []
    results = parallel_map(
        lambda k: (2**k, os.getpid()), range(5), processes=True, done=counts.append
    )
    assert [power for power, process in results if process != os.getpid()] == [1, 2, 4, 8, 16]
    assert counts == [1, 2, 3, 4, 5]


def test_an_error_on_a_worker_names_its_series(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(DataError, match="Series 2 of 2"):
        tauflow.fit_many([WALKS[0], np.ones(80)], **LINEAR)


def test_the_command_saves_each_recording_that_can_be_fitted(client, tmp_path):
    names = np.repeat(["a/b", "flat", "c"], 80)
    values = np.concatenate([WALKS[0], np.ones(80), WALKS[2]])
    pd.DataFrame({"site": names, "x": values}).to_csv(data := tmp_path / "y.csv", index=False)
    options = ["--group", "site", "--each", "--width", "0", "--no-delay", "--effort", "0.1"]
    options += ["--json", "-o", tmp_path / "out", "--scheduler", client.scheduler.address]
    before, run = jobs_run(client), CliRunner().invoke(main, ["fit", str(data), *options])
    assert run.exit_code == 2
    assert jobs_run(client) >= before + 3
    assert "Series 'flat': 'x' is constant" in run.stderr
    assert sorted(os.listdir(tmp_path / "out")) == ["1-a-b.tauflow", "3-c.tauflow"]
    model = tauflow.load(json.loads(run.stdout)[1]["file"])
    assert model.network.weights == pytest.approx(tauflow.fit(WALKS[2], **LINEAR).network.weights)


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr("tauflow.parallel._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        run = CliRunner().invoke(main, ["backtest", "-", "--steps", "2", "--scheduler", address])
    assert run.exit_code == 2
    assert f"No Dask scheduler answers at '{address}'" in run.stderr


def test_killing_a_busy_worker_changes_nothing(client, tmp_path):
    series, killed = WALKS * 3, []
    processes = client.run(os.getpid)

    def kill():
        while not finished.is_set() and not killed:
            for worker in [worker for worker, jobs in client.processing().items() if jobs][:1]:
                os.kill(processes[worker], signal.SIGKILL)
                killed.append(worker)
            time.sleep(0.005)

    finished, killer = threading.Event(), threading.Thread(target=kill)
    killer.start()
    try:
        with joblib.parallel_config(backend="dask"):
            models = tauflow.fit_many(series, **LINEAR)
    finally:
        finished.set()
        killer.join()
    assert killed
    assert killed[0] not in client.nthreads()
    expected = [saved(tauflow.fit(y, **LINEAR), tmp_path) for y in WALKS]
    assert [saved(model, tmp_path) for model in models] == expected * 3
