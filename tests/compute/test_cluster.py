"""A real scheduler and two worker processes on loopback, one of them killed midway."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

from benchmarks.simulated.areas import country, surveyed
from benchmarks.simulated.network import town
from benchmarks.simulated.takeup import simulate
from hardship import InputError, estimate_areas, fit_dynamics, fit_network, fit_risk, fit_takeup
from hardship.compute import cluster
from hardship.compute.parallel import seeded_map
from hardship.compute.progress import listening


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    import distributed

    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact]

    def start(role, *options):
        call = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *options]
        return subprocess.Popen(
            call, cwd=folder, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(folder)}
        )

    processes = [start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")]
    try:
        deadline = time.monotonic() + 120
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert time.monotonic() < deadline and processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        options = ["--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"]
        processes += [start("worker", *options) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def permutations(frame, **where):
    network = fit_network(
        frame.with_columns(g=pl.int_range(pl.len()) % 2), by="g", test="permutation", permutations=20, **where
    )
    return network.compare().tables["group_tests"]


def starts(frame, **where):
    return fit_dynamics(frame, starts=4, **where).fit


def folds(frame, **where):
    return fit_risk(frame, target="Financial support", folds=2, **where).rows


def villages(_, **where):
    columns = {"id": "household", "target": "joined", "group": "village", "leader": "leader"}
    nodes, edges, _ = simulate(4, 40, np.random.default_rng(0))
    return fit_takeup(nodes, edges, **columns, skip="all", folds=2, repeats=1, **where).rows


def wards(_, **where):
    survey, census = surveyed(country(12, 100, np.random.default_rng(0)), 400, np.random.default_rng(0))
    result = estimate_areas(survey, census, area="area", income="income", **where)
    return pl.concat([result.areas, result.tables["accuracy"]], how="diagonal")


@pytest.mark.parametrize("work", [permutations, starts, folds, villages, wards])
def test_each_kind_of_work_goes_to_the_cluster_and_comes_back_the_same(running, monkeypatch, work):
    frame = town(600, np.random.default_rng(1)).select("Debt relief", "Financial support", "^General.*$")
    sent, on_cluster = [], cluster.on_cluster
    monkeypatch.setattr(cluster, "on_cluster", lambda *task: sent.append(task) or on_cluster(*task))
    assert work(frame, cluster=running[0]).equals(work(frame))
    assert sent


def test_a_cluster_gives_the_local_results_though_a_worker_dies(running):
    address, (_, *workers) = running
    frame = town(3000, np.random.default_rng(1))
    local = fit_network(frame).bootstrap(2000).tables["edges"]
    killed_at = []

    def kill_midway(step, done, total):
        if step == "Bootstrapping the network" and done > total / 10 and not killed_at:
            workers[0].kill()
            killed_at.append(done / total)

    with listening(kill_midway):
        remote = fit_network(frame, cluster=address).bootstrap(2000).tables["edges"]
    assert killed_at[0] < 0.5 and workers[0].wait() != 0 and workers[1].poll() is None
    assert remote.equals(local)


def test_a_scheduler_that_freezes_midway_times_out(running, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 1)
    address, (scheduler, *_) = running
    results = cluster.on_cluster(time.sleep, [0, 1, 1], address)
    next(results)
    scheduler.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(InputError, match="could not do the work"):
            list(results)
    finally:
        scheduler.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("accepts", [False, True])
def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, accepts):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if accepts:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="No scheduler answers"):
            seeded_map(max, 10, step="nothing", seed=0, jobs=address)
