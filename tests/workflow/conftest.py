import fcntl
import os
from unittest import mock

import pytest

from tests.workflow.checkout import Checkout


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """A checkout in which `smoke` has run, once for all of pytest's workers. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (base / "smoke.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (base / "smoke").exists():
            output = Checkout.fresh(base / "smoke").snakemake("all")
            (base / "smoke/output.txt").write_text(output)
    assert (base / "smoke/results/smoke/report.html").exists(), "smoke failed in another worker"
    return Checkout(base / "smoke")


@pytest.fixture
def finished(smoke, tmp_path):
    return smoke.copy(tmp_path / "checkout")


@pytest.fixture
def fresh(tmp_path):
    return Checkout.fresh(tmp_path / "checkout")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder. What jobs in this process do to the environment is undone."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield tmp_path
