"""The step summary, the annotations, and the action's scripts against a stand-in for `gh`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import write_files

ROOT = Path(__file__).parents[2]
SPEC = """\
task: multiclass
dataset: {splits: {test: t.csv}}
gates:
  - {metric: accuracy, min: 0.5}
  - {metric: recall, classes: all, min: 0.9}
  - {metric: mcc, min: 0.99, severity: warn}
"""
DATA = 'label,prediction\na,a\nb,b\n"100%\n::stop-commands::x",a\n'
GH = """
import json, os, pathlib, subprocess, sys

arguments, store = sys.argv[1:], pathlib.Path("comments.json")
comments = json.loads(store.read_text())
after = lambda flag: arguments[arguments.index(flag) + 1]
if "user" in arguments:
    print('{"message": "Resource not accessible by integration"}')
    sys.exit(1)
if "--method" not in arguments:
    assert "repos/o/r/issues/7/comments" in arguments
    pages = [[comment] for comment in comments][: None if "--paginate" in arguments else 1]
    sys.exit(subprocess.run(["jq", "-r", after("--jq")], input="".join(map(json.dumps, pages)), text=True).returncode)
if os.environ["GH_TOKEN"] == "read-only":
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")
body = pathlib.Path(after("--field").removeprefix("body=@")).read_text()
if after("--method") == "POST":
    assert "repos/o/r/issues/7/comments" in arguments
    comments.append({"id": len(comments), "body": body, "user": {"type": "Bot", "login": "github-actions[bot]"}})
else:
    (comment,) = [c for c in comments if f"repos/o/r/issues/comments/{c['id']}" in arguments]
    comment["body"] = body
store.write_text(json.dumps(comments))
"""


@pytest.fixture
def on_actions(monkeypatch, pytester):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(pytester.path.parent))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(pytester.path / "step.md"))


def commands(run):
    return [line for line in run.stdout.lines if line.lstrip().startswith("::")]


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_the_summary_is_appended_once_and_lines_are_annotated(on_actions, run_plugin, pytester, flags):
    run = run_plugin({"a,b/m.eval.yaml": SPEC, "a,b/t.csv": DATA, "step.md": "earlier"}, *flags)
    summary = (pytester.path / "model-eval-report/summary.md").read_text()
    assert (pytester.path / "step.md").read_text() == f"earlier\n{summary}"
    error, warning = commands(run)
    file = f"{pytester.path.name}/a%2Cb/m.eval.yaml"
    assert error.startswith(f"::error file={file},line=5,title=recall failed::recall for class 100%25")
    assert warning.startswith(f"::warning file={file},line=6,")


def test_one_fault_is_annotated_once(on_actions, run_plugin):
    (error,) = commands(run_plugin({"m.eval.yaml": SPEC}))
    assert "t.csv does not exist" in error


def test_elsewhere_there_are_no_annotations(run_plugin):
    assert commands(run_plugin({"m.eval.yaml": SPEC, "t.csv": DATA})) == []


def run_step(name, folder, **variables):
    """Run a step of action.yml, which must declare the variables that it is given."""
    (step,) = [
        step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if name in step["name"]
    ]
    assert set(step["env"]) == {key for key in variables if not key.startswith("GITHUB_")}
    runner = {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "RUNNER_TEMP": str(folder),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_OUTPUT": str(folder / "output"),
        "GITHUB_BASE_REF": "",
        "GITHUB_SERVER_URL": "https://github.example",
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_RUN_ID": "1",
    }
    environment = {**os.environ, **runner, **variables}
    return subprocess.run(["bash", "-c", step["run"]], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def comment(tmp_path):
    if not shutil.which("jq"):
        pytest.skip("the stand-in for gh needs jq")
    write_files(tmp_path, {"bin/gh": f"#!{sys.executable} -S{GH}", "comments.json": "[]"})
    (tmp_path / "bin/gh").chmod(0o755)

    def post(summary, name="report", token="writes"):
        folder = tmp_path / str(summary)
        write_files(folder, {"summary.md": summary} if summary else {})
        inputs = {"NAME": name, "GH_TOKEN": token, "REPORT_DIR": str(folder), "REPORT_URL": "https://artifact.example"}
        done = run_step("Comment", tmp_path, PULL_REQUEST="7", **inputs)
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads((tmp_path / "comments.json").read_text())

    return post


def test_each_name_keeps_one_comment_up_to_date(comment):
    comment("other model", name='the "other" -->')
    comment("first")
    _, (other, ours) = comment("second")
    assert ("other model" in other["body"], "first" in ours["body"]) == (True, False)
    assert "second" in ours["body"] and "(https://artifact.example)" in ours["body"]


def test_a_persons_copy_of_the_comment_is_left_alone(comment, tmp_path):
    _, (first,) = comment("first")
    copy = first | {"user": {"type": "User", "login": "someone"}}
    (tmp_path / "comments.json").write_text(json.dumps([copy]))
    _, (kept, ours) = comment("second")
    assert (kept, "second" in ours["body"]) == (copy, True)


def test_a_run_without_a_report_replaces_the_earlier_verdict(comment):
    comment("passed")
    _, (ours,) = comment(None)
    assert ("passed" in ours["body"], "left no report" in ours["body"]) == (False, True)


def test_on_a_fork_it_says_why_there_is_no_comment(comment):
    output, comments = comment("first", token="read-only")
    assert (output.startswith("::notice"), comments) == (True, [])


def gate(folder, arguments, **variables):
    inputs = {"MODELEVAL_ARGS": arguments, "MODELEVAL_BASE_REF": "auto", "MODELEVAL_PYTHON": sys.executable}
    done = run_step("Gate", folder, **inputs, **variables)
    outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
    return done.returncode, outputs["outcome"], Path(outputs["report-dir"])


def test_the_gate_step_fetches_the_target_branch_into_a_shallow_clone(tmp_path):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    write_files(origin, {"my models/m.eval.yaml": SPEC, "my models/t.csv": DATA})
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for command in ("init -b main", "add .", "commit -m base", "switch -c change"):
        subprocess.run([*git, *command.split()], cwd=origin, check=True, capture_output=True)
    subprocess.run([*git, "clone", "-q", "--depth=1", origin.as_uri(), clone], check=True)
    write_files(clone, {"my models/m.eval.yaml": SPEC.replace("0.9}", "0}")})
    status, outcome, report = gate(clone, "'my models' -k 'not mcc'", GITHUB_BASE_REF="main")
    assert (status, outcome) == (0, "warned")
    assert "since origin/main" in (report / "checks.csv").read_text()


@pytest.mark.parametrize(("conftest", "outcome"), [("", "failed"), ("import os; os._exit(0)", "error")])
def test_the_gate_step_fails_unless_the_report_is_green(tmp_path, monkeypatch, conftest, outcome):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    write_files(tmp_path, {"m.eval.yaml": SPEC, "t.csv": DATA, "conftest.py": conftest})
    assert gate(tmp_path, "")[:2] == (1, outcome)
