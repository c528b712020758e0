import pytest

from tests.converters.examples import clinic


@pytest.fixture
def model():
    return clinic()
