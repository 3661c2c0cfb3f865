import runpy
from pathlib import Path


def test_the_metric_reference_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate_metrics.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "Run python docs/generate_metrics.py"
