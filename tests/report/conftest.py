import pytest

from tests.report import studies


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """A finished study with the runs of `quick`: its folder, and the job of its report."""
    return studies.quick(tmp_path_factory.getbasetemp() / "quick-sized")
