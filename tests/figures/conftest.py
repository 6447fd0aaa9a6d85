import pytest

from tests.figures import studies


@pytest.fixture(scope="session")
def sparse(tmp_path_factory):
    return studies.sparse_study(tmp_path_factory.getbasetemp() / "sparse")
