import subprocess

from pytest_modeleval import evaluate
from tests.conftest import write_files

TRUTH = "id,label\n1,a\n2,b\n3,a\n4,b\n"
GOOD = TRUTH.replace("label", "prediction")
WORSE = GOOD.replace("4,b", "4,a")


class Repository:
    def __init__(self, path):
        self.path = path
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        settings = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *settings, *arguments], cwd=self.path, check=True, capture_output=True).stdout

    def commit(self, files):
        write_files(self.path, {"t.csv": TRUTH, "new.csv": GOOD} | files)
        if "snapshot" in files.get("m.eval.yaml", ""):
            self.update({})
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def update(self, files):
        write_files(self.path, files)
        assert evaluate(self.path / "m.eval.yaml", update_baseline=True).outcome == "passed"

    def review(self, files=None, ref="main", **settings):
        write_files(self.path, files or {})
        return evaluate(self.path / "m.eval.yaml", base_ref=ref, **settings)


def policy(result):
    return " | ".join(check.message for check in result.checks if check.kind == "policy")
