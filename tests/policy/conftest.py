import pytest

from tests.policy.support import Repository


@pytest.fixture
def repository(pytester):
    return Repository(pytester.path)
