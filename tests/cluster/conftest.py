import pytest
from clusters import two_workers


@pytest.fixture(scope="package")
def client():
    with two_workers() as client:
        yield client
