import pytest

from tests.actors.bank import define_bank


@pytest.fixture
def bank(app):
    return define_bank(app)
