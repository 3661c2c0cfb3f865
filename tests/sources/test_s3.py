"""Against a moto server that the test starts on the loopback interface."""

import io

import pandas as pd
import pytest

from tests.support import assert_error

server = pytest.importorskip("moto.server")
s3fs = pytest.importorskip("s3fs")


@pytest.fixture(scope="module")
def bucket():
    moto = server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        store = s3fs.S3FileSystem()
        store.mkdir("evals")
        for folder in ("scored", "out.parquet"):
            store.call_s3("put_object", Bucket="evals", Key=f"{folder}/", Body=b"")
            store.pipe(f"evals/{folder}/_SUCCESS", b"")
            for part in range(5):
                pd.DataFrame({"label": ["cat", "dog"], "prediction": "cat"}).to_parquet(content := io.BytesIO())
                store.pipe(f"evals/{folder}/part-{part}.parquet", content.getvalue())
        yield "s3://evals"
        s3fs.S3FileSystem.clear_instance_cache()
    moto.stop()


def judged(run_spec, url):
    return run_spec(f"task: multiclass\ndataset: {{splits: {{test: '{url}'}}}}")


@pytest.mark.parametrize(
    ("path", "shards"),
    [
        ("scored", 5),
        ("scored/", 5),
        ("out.parquet", 5),
        ("scored/*", 5),
        ("scored/part-?.parquet", 5),
        ("scored/part-[0-3].parquet", 4),
        ("out.parquet/part-2.parquet", 1),
    ],
)
def test_a_folder_or_a_glob_gives_its_shards(run_spec, bucket, path, shards):
    result = judged(run_spec, f"{bucket}/{path}")
    assert (result["accuracy"], result.examples) == (0.5, 2 * shards)


@pytest.mark.parametrize("path", ["gone.parquet", "scored/part-[7-9].parquet"])
def test_what_is_not_there_is_not_blamed_on_the_network(run_spec, bucket, path):
    assert_error(judged(run_spec, f"{bucket}/{path}"), "no file is at s3://evals/")
