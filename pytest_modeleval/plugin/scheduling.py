"""xdist's `load` scheduling, but with each spec's items sent to one worker, so that it is evaluated once."""

from typing import Any

from xdist.scheduler import LoadScheduling

from pytest_modeleval.core.files import SPEC_SUFFIXES


class WholeSpecScheduling(LoadScheduling):  # type: ignore[misc]
    def _send_tests(self, node: Any, num: int) -> None:
        while 0 < num < len(self.pending) and self._spec_at(num) and self._spec_at(num) == self._spec_at(num - 1):
            num += 1
        super()._send_tests(node, num)

    def _spec_at(self, position: int) -> str | None:
        path = self.collection[self.pending[position]].partition("::")[0]
        return path if path.endswith(SPEC_SUFFIXES) else None
