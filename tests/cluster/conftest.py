import pytest
from clusters import two_workers


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client
