import pytest

from readers_support import Reader


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
