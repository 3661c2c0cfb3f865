from pathlib import Path

import pytest
import yaml

from pytest_modeleval import evaluate
from pytest_modeleval.cli import main
from tests.conftest import write_files


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Returns the exit code and the output."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        write_files(tmp_path, files)
        code = main(["init", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


def written(name="t.eval.yaml"):
    result = evaluate(name)
    assert result.outcome == "passed", result
    return yaml.load(Path(name).read_text(encoding="utf-8"), yaml.BaseLoader)
