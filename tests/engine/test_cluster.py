import functools
import http.server
import os
import signal
import socket
import threading

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from pytest_modeleval import evaluate
from pytest_modeleval.engine import cluster as cluster_module
from tests.engine.support import assert_same_results, clicks
from tests.laws.files import Project
from tests.laws.support import assert_same, evaluated, every_task, seeds
from tests.support import assert_error

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as started:
        yield started


@pytest.mark.parametrize("batch_rows", [None, 700])
def test_a_cluster_gives_the_results_of_one_process(cluster, tmp_path, batch_rows):
    spec = clicks(tmp_path)
    there, here = (evaluate(spec, dask=dask, batch_rows=batch_rows) for dask in (cluster.scheduler_address, None))
    assert_same_results(there, here)
    assert [check.message for check in there.checks] == [check.message for check in here.checks]


@every_task
@seeds(cost=30)
def test_every_task_on_a_cluster_equals_one_pass(task, cluster, tmp_path, seed):
    """Workers read Parquet shards themselves, and are sent the rows of other files."""
    project = Project(task, seed)
    spec = project.spec(tmp_path, project.random.choice(["parquet", "csv"]), shards=2)
    there = evaluate(spec, dask=cluster.scheduler_address, batch_rows=project.batch_rows(2))
    assert_same(there, evaluated(spec))
    assert there.batches == 2


def test_a_worker_killed_midway_changes_nothing(cluster, tmp_path):
    mark = str(tmp_path / "killed")

    class DiesOnce(WorkerPlugin):
        """When the first worker starts on a score range, it holds results that others still need."""

        def transition(self, key, start, finish, **_):
            if str(key).startswith("_reduce_range") and finish == "executing":
                try:
                    os.close(os.open(mark, os.O_CREAT | os.O_EXCL))
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    spec = clicks(tmp_path)
    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(DiesOnce(), name="dies")
        survived = evaluate(spec, dask=cluster.scheduler_address, batch_rows=700)
        client.unregister_worker_plugin("dies")
    assert (tmp_path / "killed").exists()
    assert_same_results(survived, evaluate(spec))


def test_a_shard_that_cannot_be_read(cluster, tmp_path):
    spec = clicks(tmp_path)
    (tmp_path / "new" / "part-3.parquet").write_bytes(b"PAR1")
    assert_error(evaluate(spec, dask=cluster.scheduler_address), "part-3.parquet cannot be read")


def test_an_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswering.getsockname()[1]}"
        assert_error(evaluate(clicks(tmp_path), dask=address), "No Dask scheduler", address)


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as started:
        threading.Thread(target=started.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{started.server_port}"
        started.shutdown()


def test_shards_behind_urls(cluster, server, tmp_path):
    spec = clicks(tmp_path)
    remote = spec | {
        "predictions": spec["predictions"] | {"path": f"{server}/new/*.parquet"},
        "baseline": f"{server}/old/",
    }
    for dask in (None, cluster.scheduler_address):
        assert_same_results(evaluate(remote, dask=dask), evaluate(spec))


def test_errors_leave_out_a_urls_secrets(server, tmp_path):
    result = evaluate(clicks(tmp_path) | {"baseline": f"{server}/absent.csv?signature=hunter2"})
    assert_error(result, "no file is at", "absent.csv")
    assert "hunter2" not in str([check.message for check in result.checks])
