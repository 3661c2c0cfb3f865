import http.server
import threading
import uuid

import fsspec
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from pytest_modeleval import evaluate
from tests.conftest import write_files
from tests.support import assert_error

ROWS = b"label,prediction\ncat,cat\ndog,cat\n"
PARQUET = pd.DataFrame({"label": ["cat", "dog"], "prediction": ["cat", "cat"]}).to_parquet()
DELTA_LOG = "_delta_log/00000000000000000000.json"
ICEBERG_LOG = "metadata/00001-8f2a6c1e-52b7-4d0e-9a3b-7c41d9e0f6aa.metadata.json"


def judged(path):
    return evaluate({"task": "multiclass", "dataset": {"splits": {"test": path}}})


@pytest.fixture(params=["disk", "store"])
def run_on(request, tmp_path):
    """Evaluate a path among files, which are on disk or behind URLs, under a hidden folder."""
    store = fsspec.filesystem("memory")
    bucket = f"/{uuid.uuid4().hex}"

    def run(path, names):
        files = {f".cache/{name}": PARQUET if name.endswith(".parquet") else ROWS for name in names}
        if request.param == "disk":
            write_files(tmp_path, files)
            return judged(f"{tmp_path}/.cache/{path}")
        store.pipe({f"{bucket}/{name}": content for name, content in files.items()})
        return judged(f"memory:/{bucket}/.cache/{path}")

    yield run
    if store.exists(bucket):
        store.rm(bucket, recursive=True)


def parts(*numbers, folder="t"):
    return [f"{folder}/part-{number:05}-of-00003.csv" for number in numbers]


@pytest.mark.parametrize(
    ("path", "names", "missing"),
    [
        ("t/", parts(0, 2), "part-00001-of-00003"),
        ("t/part-*.csv", parts(0, 1), "part-00002-of-00003"),
        ("t/", parts(2, 3), "part-00001-of-00003"),
        ("t/", parts(1, 2), "part-00000-of-00003"),
        ("t/test-*", ["t/test-00000-of-00002-9c1b7e5a.parquet"], "test-00001-of-00002"),
        ("t/", parts(0, 1, 2, folder="t/day=1") + parts(0, 2, folder="t/day=2"), "day=2 lacks"),
    ],
)
def test_a_gap_in_the_numbering_is_an_error(run_on, path, names, missing):
    assert_error(run_on(path, names), missing)


@pytest.mark.parametrize(
    ("path", "names", "read"),
    [
        ("t/", parts(0, 1, 2), 3),
        ("t/", parts(1, 2, 3), 3),
        ("t/", parts(0, 1, folder="t/worker-a") + parts(2, folder="t/worker-b"), 3),
        ("t/", ["t/test-00000-of-00002-9c1b7e5a.parquet", "t/test-00001-of-00002-03fe11d2.parquet"], 2),
        ("t/part-00001-of-00003.csv", parts(1), 1),
        ("t/part-0000[01]-*.csv", parts(0, 1), 2),
        ("t/**/*.csv", ["t/a/p.csv", "t/_temporary/0/p.csv", "t/.ipynb_checkpoints/p.csv", "t/.cache/p.csv"], 1),
        ("t/", ["t/p.csv", "t/_temporary/0/p.csv", "t/.ipynb_checkpoints/p.csv", "t/_SUCCESS"], 1),
        ("t/*/.out/*.csv", ["t/a/.out/p.csv"], 1),
        ("t/*.parquet", ["t/p.parquet", "metadata/model.metadata.json", f"other/{DELTA_LOG}"], 1),
    ],
)
def test_just_the_data_are_read(run_on, path, names, read):
    assert run_on(path, names).examples == 2 * read


@pytest.mark.parametrize("path", ["t/", "t/data/*/*.parquet", "t/data/day=1/p.parquet", "**/*.parquet"])
@pytest.mark.parametrize(("log", "kind"), [(DELTA_LOG, "Delta"), (ICEBERG_LOG, "Iceberg")])
def test_a_versioned_table_is_not_plain_parquet(run_on, path, log, kind):
    assert_error(run_on(path, [f"t/{log}", "t/data/day=1/p.parquet"]), f"{kind} table", "Export")


def test_links_are_followed_once_and_a_broken_one_is_an_error(tmp_path):
    write_files(tmp_path, {"t/a/p.csv": ROWS, "elsewhere/p.csv": ROWS})
    (tmp_path / "t/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/a/up").symlink_to(tmp_path / "t")
    assert judged(f"{tmp_path}/t").examples == 4
    (tmp_path / "t/c.csv").symlink_to(tmp_path / "not-fetched")
    assert_error(judged(f"{tmp_path}/t"), "c.csv is a link to a missing file")


class CachingStore(MemoryFileSystem):
    """It keeps its listings, as the drivers of S3 and GCS do."""

    protocol = "caching"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("caching:/"))

    def find(self, path, **_):
        return self.dircache.setdefault(path, super().find(path))


def test_a_new_shard_in_a_store_is_seen():
    fsspec.register_implementation("caching", CachingStore, clobber=True)
    store = fsspec.filesystem("memory")
    for shards in (1, 2):
        store.pipe(f"/growing/part-{shards}.csv", ROWS)
        assert judged("caching://growing/").examples == 2 * shards
    store.rm("/growing", recursive=True)


class Versions(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = b"prediction\ncat\ndog\n" if "good" in self.path else b"prediction\ndog\ncat\n"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize("query", ["versionId=%s-hunter2", "%s-hunter2"])
def test_urls_that_differ_in_their_query_are_two_files(run_plugin, pytester, monkeypatch, query):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Versions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://ada:hunter2@127.0.0.1:{server.server_port}/p.csv?{query}"
        spec = f"""
            task: multiclass
            dataset: {{splits: {{test: t.csv}}}}
            predictions: "{url % "bad"}"
            baseline: "{url % "good"}"
            gates: [{{metric: accuracy, min: 0.5}}]
            """
        outcome = run_plugin({"m.eval.yaml": spec, "t.csv": "label\ncat\ndog\n"})
        server.shutdown()
    accuracy = next(row for row in outcome.results["specs"][0]["metrics"] if row["metric"] == "accuracy")
    assert (accuracy["value"], accuracy["baseline"]) == (0, 1)
    reports = [file.read_text() for file in (pytester.path / "model-eval-report").rglob("*") if file.is_file()]
    assert not any("hunter2" in text for text in (*reports, outcome.stdout.str()))


@pytest.mark.parametrize("batch_rows", [None, 70])
def test_many_small_shards_keep_their_order_and_their_types(run_spec, tmp_path, batch_rows):
    (tmp_path / "t").mkdir()
    labels = [*range(119), 119.5]
    for index, label in enumerate(labels):
        pd.DataFrame({"label": [label]}).to_parquet(tmp_path / "t" / f"part-{index}.parquet")
    spec = "task: regression\ndataset: {splits: {test: t}}\npredictions: p.csv"
    files = {"p.csv": "\n".join(["prediction", *map(str, range(120))])}
    assert run_spec(spec, files, batch_rows=batch_rows)["mae"] == pytest.approx(0.5 / 120)
