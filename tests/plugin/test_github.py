"""The step summary, the annotations, and the action's scripts against a stand-in for `gh`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.conftest import write_files
from tests.policy.support import Repository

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
if "repos/o/r/pulls/7" in arguments and os.environ["GH_TOKEN"] != "none":
    sys.exit(subprocess.run(["jq", "-r", after("--jq"), "pull.json"]).returncode)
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


def start_step(name, folder, **variables):
    """Start a step of action.yml, which must declare the variables that it is given."""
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
        "GITHUB_EVENT_NAME": "push",
        "GITHUB_EVENT_PATH": os.devnull,
        "GITHUB_SERVER_URL": "https://github.example",
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_RUN_ID": "1",
    }
    environment = {**os.environ, **runner, **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(["bash", "-c", step["run"]], cwd=folder, env=environment, text=True, **pipes)


def run_step(name, folder, **variables):
    with start_step(name, folder, **variables) as step:
        stdout, stderr = step.communicate()
    return subprocess.CompletedProcess(name, step.returncode, stdout, stderr)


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


INPUTS = {"MODELEVAL_ACCEPTED_IN_QUEUE": "", "MODELEVAL_BASE_REF": "auto", "MODELEVAL_PYTHON": sys.executable}


def gate(folder, arguments, event=None, **variables):
    write_files(folder, {"event.json": json.dumps(event or {})})
    done = run_step("Gate", folder, MODELEVAL_ARGS=arguments, GITHUB_EVENT_PATH="event.json", **INPUTS | variables)
    outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
    return done.returncode, outputs["outcome"], Path(outputs["report-dir"])


@pytest.fixture
def merged(tmp_path):
    """A shallow clone of a merge that lowers a gate which the model fails. Since then, main has dropped that gate."""
    (tmp_path / "origin").mkdir()
    origin = Repository(tmp_path / "origin")
    origin.commit({"my models/m.eval.yaml": SPEC, "my models/t.csv": DATA})
    parent = origin.git("rev-parse", "HEAD").decode().strip()
    origin.git("switch", "-c", "change")
    origin.commit({"my models/m.eval.yaml": SPEC.replace("0.9}", "0}")})
    origin.git("switch", "-c", "merge", "main")
    origin.git("merge", "--no-ff", "-m", "merge", "change")
    merge = origin.git("rev-parse", "HEAD").decode().strip()
    origin.git("clone", "-q", "--depth=1", origin.path.as_uri(), tmp_path / "clone")
    origin.git("switch", "main")
    origin.commit({"my models/m.eval.yaml": SPEC.replace("recall, classes: all, min: 0.9", "f1_macro, min: 0")})
    return tmp_path / "clone", parent, merge


@pytest.mark.parametrize(("label", "verdict"), [("bug", (1, "failed")), ("model-eval: accepted", (0, "warned"))])
def test_a_pull_request_is_held_against_the_parent_of_its_merge_commit(merged, label, verdict):
    clone, parent, merge = merged
    event = {"pull_request": {"labels": [{"name": label}]}}
    runner = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_BASE_REF": "main", "GITHUB_SHA": merge}
    status, outcome, report = gate(clone, "'my models' -k 'not mcc'", event, **runner)
    assert (status, outcome) == verdict
    assert f"since {parent}" in (report / "checks.csv").read_text()


def test_without_a_merge_commit_the_target_branch_is_fetched(merged):
    clone, parent, _ = merged
    *_, report = gate(clone, "", GITHUB_EVENT_NAME="pull_request_target", GITHUB_BASE_REF="main", GITHUB_SHA=parent)
    assert "since origin/main" in (report / "checks.csv").read_text()


@pytest.mark.parametrize(("accepted", "verdict"), [("false", (1, "failed")), ("true", (0, "warned"))])
def test_a_merge_queue_is_held_against_its_base(merged, accepted, verdict):
    clone, parent, _ = merged
    event = {"merge_group": {"base_sha": parent}}
    assert gate(clone, "", event, GITHUB_EVENT_NAME="merge_group", MODELEVAL_ACCEPTED_IN_QUEUE=accepted)[:2] == verdict


@pytest.mark.parametrize(
    ("label", "token", "output"),
    [("model-eval: accepted", "reads", "accepted=true\n"), ("bug", "reads", "accepted=false\n"), ("bug", "none", "")],
)
def test_the_label_of_a_queued_pull_request_is_looked_up(comment, tmp_path, label, token, output):
    write_files(tmp_path, {"pull.json": json.dumps({"labels": [{"name": label}]}), "output": ""})
    done = run_step("labels", tmp_path, GH_TOKEN=token, GITHUB_REF="refs/heads/gh-readonly-queue/fix/pr-1-a/pr-7-0c3f")
    assert (done.returncode, (tmp_path / "output").read_text()) == (0, output)
    assert done.stdout.startswith("::warning") == (token == "none")


def test_without_pip_the_plugin_is_installed_with_uv(tmp_path):
    python = f'#!/bin/sh\ntest -e installed && exec "{sys.executable}" "$@"'
    files = {"bin/bare": python, "bin/uv": '#!/bin/sh\necho "$@" >installed', "m.eval.yaml": SPEC, "t.csv": DATA}
    write_files(tmp_path, files)
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    assert gate(tmp_path, "-k accuracy", MODELEVAL_PYTHON="bare")[:2] == (0, "passed")
    assert (tmp_path / "installed").read_text() == f"pip install --quiet --python {tmp_path}/bin/bare {ROOT}\n"


def test_cancelling_the_step_stops_pytest(tmp_path):
    test = "import time\ndef test_long():\n    print('begun', flush=True)\n    time.sleep(60)"
    write_files(tmp_path, {"test_long.py": test})
    with start_step("Gate", tmp_path, MODELEVAL_ARGS="-s", **INPUTS) as step:
        next(line for line in step.stdout if "begun" in line)
        step.send_signal(signal.SIGTERM)
        assert "did not finish" in step.stdout.read()
    assert (step.returncode != 0, "outcome=error" in (tmp_path / "output").read_text()) == (True, True)


@pytest.mark.parametrize(("conftest", "outcome"), [("", "failed"), ("import os; os._exit(0)", "error")])
def test_the_gate_step_fails_unless_the_report_is_green(tmp_path, monkeypatch, conftest, outcome):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    write_files(tmp_path, {"m.eval.yaml": SPEC, "t.csv": DATA, "conftest.py": conftest})
    assert gate(tmp_path, "")[:2] == (1, outcome)
