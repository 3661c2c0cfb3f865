"""The tutorial's commands do what its text says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")


def test_the_first_model_passes_and_the_weaker_one_fails(tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    *passing, failing = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "train.py").write_text(script)
    setup = "git init -b main && git config user.name test && git config user.email test@example.com"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(commands):
        return subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True)

    first = run("\n".join([setup, *passing]))
    assert first.returncode == 0, first.stdout + first.stderr
    assert "skipped" not in first.stdout
    assert run(failing).returncode == 1
    (spec,) = json.loads((tmp_path / "model-eval-report/results.json").read_text())["specs"]
    assert "roc_auc-no-drop" in [check["name"] for check in spec["checks"] if check["outcome"] == "failed"]
