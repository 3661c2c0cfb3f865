import sys

import pytest


@pytest.fixture(autouse=True)
def forget_the_tests_of_inner_runs():
    """Modules outlive an in-process run here, and the next run may have a test file of the same name."""
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if name.startswith("test_"):
            del sys.modules[name]
