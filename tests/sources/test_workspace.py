import errno
import os
import stat
from pathlib import Path

import duckdb
import pytest

from pytest_modeleval.core import resources
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources import workspace as workspace_module
from pytest_modeleval.sources.workspace import Workspace, blaming_file, database_size
from tests.conftest import write_files
from tests.support import assert_error

GB = 10**9
V2 = {"proc/self/cgroup": "0::/kubepods/pod7\n"}
V1 = {"proc/self/cgroup": "4:memory:/docker/9f2c\n2:cpu,cpuacct:/docker/9f2c\n0::/\n"}


@pytest.mark.parametrize(
    ("membership", "limits", "cores", "memory"),
    [
        ({}, {}, 48, 256 * GB),
        (V2, {"kubepods/pod7/cpu.max": "max 100000", "kubepods/pod7/memory.max": "max"}, 48, 256 * GB),
        (V2, {"kubepods/pod7/cpu.max": "250000 100000", "kubepods/pod7/memory.max": 4 * GB}, 3, 4 * GB),
        (V2, {"kubepods/cpu.max": "50000 100000", "kubepods/memory.max": GB, "memory.max": 2 * GB}, 1, GB),
        (V1, {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4, 256 * GB),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 48, 256 * GB),
        (V1, {"memory/memory.limit_in_bytes": 2**63, "memory/docker/9f2c/memory.limit_in_bytes": GB}, 48, GB),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, membership, limits, cores, memory):
    write_files(tmp_path, membership | {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in limits.items()})
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4000, "SC_PHYS_PAGES": 64_000_000}.get, raising=False)
    assert resources.usable_cores.__wrapped__() == cores
    assert resources.usable_memory.__wrapped__() == memory


@pytest.mark.parametrize(
    ("cores", "memory", "size"),
    [(2, 24 * GB, (2, GB)), (32, 128 * GB, (32, 8 * GB)), (64, 4 * GB, (8, 2 * GB)), (8, 0.4 * GB, (1, 0.2 * GB))],
)
def test_each_thread_has_its_memory(cores, memory, size):
    assert database_size(cores, memory) == size


@pytest.fixture
def small_database(monkeypatch):
    monkeypatch.setattr(workspace_module, "usable_memory", lambda: 80_000_000)
    database = workspace_module._Database()
    monkeypatch.setattr(workspace_module, "_database", lambda _: database)
    yield
    database.close()


SPILLING = "SELECT md5(range::VARCHAR) FROM range(1200000)"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_spilled_rows_are_private(small_database):
    with Workspace() as workspace:
        spill = Path(workspace.rows("SELECT current_setting('temp_directory')")[0][0])
    assert not spill.exists()
    with Workspace() as workspace:
        workspace.store(SPILLING)
        assert any(spill.iterdir())
        assert stat.S_IMODE(spill.stat().st_mode) == 0o700


def test_no_room_to_spill_is_not_the_files_fault(small_database):
    with Workspace() as workspace:
        workspace.rows("SET max_temp_directory_size = '1MB'")
        with pytest.raises(InputError, match=r"is full.*TMPDIR"), blaming_file("test.csv"):
            workspace.store(SPILLING)


def test_no_room_for_a_copy_is_not_the_files_fault(run_spec, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Workspace, "scratch_file", full)
    result = run_spec("{task: binary, dataset: {splits: {test: t.csv}}}", {"t.csv": "label,prediction\n1,1\n0,0\n"})
    assert_error(result, "is full", "TMPDIR")


@pytest.mark.parametrize("interrupt", [duckdb.InterruptException("Interrupted!"), RuntimeError("Query interrupted")])
def test_an_interrupt_is_not_the_files_fault(interrupt):
    with pytest.raises(type(interrupt)), blaming_file("test.csv"):
        raise interrupt


def test_an_interrupt_in_a_python_function_stays_one(small_database):
    def interrupted(_):
        raise KeyboardInterrupt

    with Workspace() as workspace:
        workspace.connection.create_function("interrupted", interrupted, ["VARCHAR"], "VARCHAR")
        with pytest.raises(KeyboardInterrupt), blaming_file("test.csv"):
            workspace.rows("SELECT interrupted('a')")
