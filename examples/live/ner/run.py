"""Gate a pretrained model. It needs `pip install torch transformers`, and downloads about 430 MB."""

from pathlib import Path

from pytest_modeleval import evaluate

if __name__ == "__main__":
    result = evaluate(Path(__file__).with_name("entities.yaml"))
    print(result)
    raise SystemExit(result.outcome != "passed")
