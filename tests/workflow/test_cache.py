import multiprocessing
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.errors import InputError
from probcoupling.hashing import digest
from probcoupling.workflow import gpus
from probcoupling.workflow.job import Job
from probcoupling.workflow.store import fingerprint
from probcoupling.workflow.store.running import require_same_code


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Writes modules into a stand-in package, and gives the fingerprint of its step `a`."""
    root = tmp_path / "probcoupling"
    (root / "steps").mkdir(parents=True)
    monkeypatch.setattr(fingerprint, "PACKAGE", root)

    def write(**modules):
        for name, text in modules.items():
            (root / f"{name.replace('__', '/')}.py").write_text(text)
        fingerprint.forget()
        return fingerprint.step_fingerprint("a")

    yield write
    fingerprint.forget()


@pytest.mark.parametrize(
    "statement",
    [
        "import probcoupling.b",
        "from probcoupling import b",
        "from probcoupling.b import g",
    ],
)
def test_code_counts_at_any_depth_of_import(package, statement):
    before = package(
        steps__some=f"def a():\n {statement}",
        b="from probcoupling.c import X",
        c="X = 0",
        d="Y = 0",
    )
    assert package(d="Y = 1", c='"""Words."""\n\nX = (0)  # more words') == before
    for value in ("1", "False", "None", "''", "[]", "0.0"):
        assert package(c=f"X = {value}") != before


def test_a_step_counts_what_it_uses_of_its_module_and_not_its_neighbours(package):
    text = "from probcoupling import b\nfrom probcoupling import c\n"
    text += "def a(): helper()\ndef helper(): b.X\ndef other(): 1"
    before = package(steps__some=text, b="X = 0", c="X = 0")
    assert package(steps__some=text.replace(": 1", ": c.X"), c="X = 1") == before
    assert package(b="X = 1") != before
    assert package(steps__some=text.replace("b.X", "-b.X"), b="X = 0") != before


def test_a_resource_that_cannot_be_followed_is_refused(package):
    with pytest.raises(InputError, match="string literal"):
        package(steps__some="def a(): resource(f'prompts/{name}')")


def test_a_job_refuses_code_edited_since_it_was_planned(package):
    package(steps__some="def a(): X = 0")
    spec = Job(step="a", output="out", experiment="").spec()
    require_same_code(spec)
    package(steps__some="def a(): X = 1")
    with pytest.raises(InputError, match="edited after this job was planned"):
        require_same_code(spec)


@given(st.dictionaries(st.text(), st.integers()))
def test_key_order_does_not_count(mapping):
    assert digest(mapping) == digest(dict(reversed(mapping.items())))


def hold_a_gpu(barrier, seen):
    with gpus.claim_gpus(["a", "b"], 1):
        seen.put(os.environ["CUDA_VISIBLE_DEVICES"])
        barrier.wait(60)


def test_simultaneous_jobs_get_different_gpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    context = multiprocessing.get_context("fork")
    barrier, seen = context.Barrier(2), context.Queue()
    jobs = [context.Process(target=hold_a_gpu, args=(barrier, seen)) for _ in range(2)]
    for job in jobs:
        job.start()
    assert {seen.get(timeout=60), seen.get(timeout=60)} == {"a", "b"}
    for job in jobs:
        job.join()


@pytest.mark.parametrize(
    ("allowed", "expected"), [("1", ["GPU-b"]), ("GPU-a", ["GPU-a"]), ("", [])]
)
def test_only_allowed_gpus_are_shared(tmp_path, monkeypatch, allowed, expected):
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f"#!{shutil.which('sh')}\necho '0, GPU-a, 81559'; echo '1, GPU-b, 81559'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert list(gpus.visible_gpus()) == expected
