"""Any batching, and any sharding into files, gives the result of one pass over one file."""

import re

from pytest_modeleval import evaluate
from tests.laws.damage import damage
from tests.laws.files import FORMATS, Project
from tests.laws.support import assert_same, evaluated, every_task, seeds

pytestmark = every_task


def without_shard(text):
    """A source of one shard goes by that file's name."""
    return re.sub(r"[/\\]part-0\.\w+", "", text)


@seeds(cost=30)
def test_batches_of_untidy_shards_equal_one_pass(task, tmp_path, seed):
    project = Project(task, seed)
    whole = evaluated(project.spec(tmp_path, "csv"))
    batched = evaluate(project.spec(tmp_path, "csv", shards=3), batch_rows=project.batch_rows(3))
    assert_same(batched, whole, without_shard)
    assert whole.batches == 1 < batched.batches
    assert "Metrics without the leaked examples" in [figure.title for figure in whole.figures]
    assert any(row.interval for row in whole.metrics) and any(row.difference_interval for row in whole.metrics)


@seeds(cost=30)
def test_shards_equal_one_file(task, tmp_path, seed):
    project = Project(task, seed).without_checks()
    file_format = project.random.choice(FORMATS)
    whole = evaluated(project.spec(tmp_path, file_format))
    sharded = evaluate(project.spec(tmp_path, file_format, shards=8))
    assert_same(sharded, whole, without_shard)
    assert sharded.fingerprint == whole.fingerprint


@seeds(cost=30)
def test_batches_of_damaged_files_give_the_same_error(task, tmp_path, seed):
    project = Project(task, seed).without_checks()
    damage(project)
    spec = project.spec(tmp_path, project.random.choice(["csv", "jsonl"]), shards=2)
    whole = evaluate(spec)
    assert not whole.checks[0].details
    assert_same(evaluate(spec, batch_rows=project.batch_rows(3)), whole)
