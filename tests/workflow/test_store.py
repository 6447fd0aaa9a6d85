"""Accidents around `results/` and the store, on stand-in steps that take no time."""

import errno
import os
import random
import runpy
import shutil
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest
import torch

from probcoupling.atomic import explained_disk_faults
from probcoupling.errors import InputError
from probcoupling.workflow.commands.prune import prune
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.store import fingerprint, running, specs
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.status import CHECKED, DONE, STORED, Specs, statuses
from tests.workflow import in_process

STEPS = """
import json

def data(task):
    (task.out / "data.txt").write_text(task.inputs["source"].read_text())

def scratch(task, *, rate):
    {name} = {scale} * rate
    text = task.inputs["data"].read_text()
    (task.out / "training.json").write_text(json.dumps(dict(loss={name}, data=text)))
    (task.out / "weights").mkdir()
    (task.out / "weights/all.bin").write_text(f"{{{name}}} from {{text}}")

def table(task):
    weights = task.inputs["training"].with_name("weights") / "all.bin"
    (task.out / "table.txt").write_text(weights.read_text())
"""
DATA, TRAINING, TABLE = (
    f"results/toy/{name}" for name in ("data/data.txt", "runs/0/training.json", "tables/table.txt")
)
WEIGHTS = Path("results/toy/runs/0/weights/all.bin")
STORE = Store(Path("store"))


@dataclass
class Toy:
    """A study of three jobs, of which the second is stored. `name` is harmless, `scale` is not."""

    code: Path
    text: str = "one"
    rate: int = 1
    scale: int = 1
    name: str = "loss"
    store: str = "store"
    study_file: str = ""
    trained: list = field(default_factory=list)

    def study(self):
        self.code.write_text(STEPS.format(scale=self.scale, name=self.name))
        fingerprint.forget()
        Path("source.txt").write_text(self.text)
        jobs = [
            {"step": "data", "output": DATA, "files": {"source": Path("source.txt")}},
            {"step": "scratch", "output": TRAINING, "inputs": {"data": DATA}},
            {"step": "table", "output": TABLE, "inputs": {"training": TRAINING}},
        ]
        jobs[1]["settings"] = {"rate": self.rate}
        by_output = {job["output"]: Job(experiment="", **job) for job in jobs}
        return SimpleNamespace(
            settings=SimpleNamespace(store=self.store, study_file=self.study_file),
            layout=Layout("results/toy"),
            jobs=by_output,
            maker=by_output.get,
        )

    def run(self, **options):
        """Gives whether it trained."""
        trained = bool(in_process.run(self.study(), TABLE, **options))
        self.trained += [(self.text, self.rate, self.scale)] * trained
        return trained


@pytest.fixture
def toy(here, monkeypatch):
    code = here / "probcoupling/steps/toy.py"
    code.parent.mkdir(parents=True)
    monkeypatch.setattr(fingerprint, "PACKAGE", here / "probcoupling")
    for module in (specs, running):
        monkeypatch.setattr(module, "import_step", lambda name: runpy.run_path(str(code))[name])
    yield Toy(code)
    fingerprint.forget()


def table():
    return Path(TABLE).read_text()


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def touch(folder, when):
    for path in files_in(folder):
        os.utime(path, (when(), when()))


def copy_over(source, target, *, links=True):
    shutil.copytree(
        source, "copy", symlinks=links, copy_function=shutil.copy, ignore=None if links else broken
    )
    shutil.rmtree(target, ignore_errors=True)
    Path("copy").rename(target)


def broken(folder, names):
    return [name for name in names if not Path(folder, name).exists()]


def damage(path, how):
    content = path.read_bytes()
    path.unlink()
    if how != "purged":
        path.write_bytes(content[: len(content) // 2] if how == "truncated" else content[::-1])


def accident(toy, rng, kind):
    match kind:
        case "edit":
            choices = {"text": ["one", "two"], "rate": [1, 2], "scale": [1, 3], "name": "xyz"}
            name = rng.choice(list(choices))
            setattr(toy, name, rng.choice(choices[name]))
        case "interrupt":
            toy.run(most=rng.randrange(3))
        case "kill":  # after the outputs appeared, but before their receipt did
            kill = mock.patch.object(running, "write_receipt", side_effect=KeyboardInterrupt)
            with kill, suppress(KeyboardInterrupt):
                toy.run()
        case "touch":
            touch("results", lambda: rng.choice([1e9, 1.5e9, 4e9]))
        case "copy":
            copy_over("results", "results", links=rng.random() < 0.5)
        case "back up":
            copy_over("results", "backup")
        case "restore" if Path("backup").exists():
            copy_over("backup", "results")
        case "prune":
            prune(STORE, Path("results"))
        case "damage":
            path = rng.choice(files_in("store") + files_in("results"))
            damage(path, rng.choice(["purged", "truncated", "scrambled"]))


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_accidents_ends_in_the_result_of_a_fresh_start(toy, seed):
    rng, with_damage = random.Random(seed), seed % 2
    kinds = ["edit"] * 4 + ["interrupt", "kill", "touch", "copy", "back up", "restore", "prune"]
    toy.run()
    for turn in range(6):
        for kind in rng.choices(kinds + ["damage"] * 3 * with_damage, k=5):
            with suppress(*[InputError] * with_damage):
                accident(toy, rng, kind)
        try:
            toy.run()
        except InputError as error:
            assert with_damage and "Run the same command again" in str(error)
            toy.run()
        Path(f"fresh-{turn}").mkdir()
        with chdir(f"fresh-{turn}"):
            in_process.run(toy.study(), TABLE)
            expected = [path.read_text() for path in (Path(TABLE), Path(TRAINING), WEIGHTS)]
        assert [path.read_text() for path in (Path(TABLE), Path(TRAINING), WEIGHTS)] == expected
    if not with_damage:
        assert len(toy.trained) == len(set(toy.trained)), "the same training was done twice"


@pytest.mark.parametrize("when", [1e9, 4e9])
def test_touching_after_an_interruption_makes_nothing_count_as_done(toy, when):
    toy.run()
    toy.text = "two"
    toy.run(most=1)
    touch("results", lambda: when)
    assert statuses(toy.study())[TRAINING] == "inputs changed"
    assert toy.run() and table() == "1 from two"


def test_only_a_change_of_code_that_moves_the_numbers_trains(toy):
    toy.run()
    toy.name = "renamed"
    assert statuses(toy.study())[TRAINING] == CHECKED
    assert not toy.run()
    assert set(statuses(toy.study()).values()) == {DONE}
    toy.scale = 3
    assert toy.run() and table() == "3 from one"
    toy.scale, toy.name = 1, "loss"
    assert statuses(toy.study())[TRAINING] == STORED
    assert not toy.run() and table() == "1 from one"


def test_a_new_library_is_checked_like_new_code(toy, monkeypatch):
    toy.scale = "__import__('os').toy_scale"
    monkeypatch.setattr(os, "toy_scale", 1, raising=False)
    toy.run()
    monkeypatch.setitem(fingerprint.library_versions(), "torch", "98")
    assert not toy.run()
    monkeypatch.setitem(fingerprint.library_versions(), "torch", "99")
    monkeypatch.setattr(os, "toy_scale", 5)
    assert toy.run() and table() == "5 from one"


def test_without_a_canary_the_code_itself_decides(toy):
    with mock.patch("probcoupling.workflow.store.canary.prepare", side_effect=RuntimeError):
        toy.run()
        shutil.rmtree("results")
        assert not toy.run()
        toy.name = "renamed"
        assert toy.run()


def test_a_forced_job_computes_and_its_result_is_the_one_found_later(toy):
    toy.run()
    first = WEIGHTS.resolve()
    assert toy.run(forced=[TRAINING])
    second = WEIGHTS.resolve()
    shutil.rmtree("results")
    assert not toy.run()
    assert WEIGHTS.resolve() == second != first


@pytest.mark.parametrize("how", ["purged", "truncated", "scrambled"])
@pytest.mark.parametrize("name", ["all.bin", "training.json", ".entry.json"])
def test_a_damaged_entry_is_made_again(toy, name, how):
    toy.run()
    shutil.rmtree("results")
    damage(next(STORE.runs.rglob(name)), how)
    assert toy.run() and table() == "1 from one"


def test_damaged_weights_are_never_read(toy):
    toy.run()
    damage(WEIGHTS.resolve(), "truncated")
    assert toy.run()
    damage(WEIGHTS.resolve(), "scrambled")
    with pytest.raises(InputError, match=r"weights .* are damaged"):
        toy.run(forced=[TABLE])
    assert toy.run() and table() == "1 from one"


def test_a_key_does_not_depend_on_how_its_inputs_were_written(here):
    def key(rows, **options):
        pd.DataFrame({"text": rows}).to_parquet("set.parquet", **options)
        inputs = {"training_set": "set.parquet"}
        return Job(step="train_lora", output="", inputs=inputs, experiment="").spec().key()

    assert key(["a", "b"]) == key(["a", "b"], compression="zstd") != key(["b", "a"])


def test_two_study_files_with_one_name_do_not_share_results(toy):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "toy.yaml").touch()
    toy.study_file = "a/toy.yaml"
    toy.run()
    toy.study_file = "b/toy.yaml"
    with pytest.raises(InputError, match=r"holds the results of a/toy\.yaml"):
        Specs(toy.study())
    Path("a/toy.yaml").unlink()
    assert not toy.run()


def entries():
    return list(STORE.runs.glob("*/*/*"))


def test_prune_sets_aside_and_a_job_takes_back(toy):
    toy.run()
    toy.rate = 2
    toy.run()
    prune(STORE, Path("results"))
    assert entries() == [WEIGHTS.resolve().parents[1].relative_to(Path.cwd())]
    toy.rate = 1
    assert not toy.run() and table() == "1 from one"
    assert len(entries()) == 2


def test_prune_deletes_only_what_has_long_been_aside_and_is_still_unused(toy):
    toy.run()
    toy.rate = 2
    toy.run()
    for entry in entries():
        STORE.set_aside(entry)
    (today,) = STORE.pruned.iterdir()
    today.rename(STORE.pruned / "2000-01-01")
    prune(STORE, Path("results"))
    assert WEIGHTS.exists() and len(entries()) == 1 and not list(STORE.pruned.iterdir())


def test_prune_follows_a_link_in_place_of_runs(toy):
    toy.run()
    shutil.move("results/toy/runs", "elsewhere")
    Path("results/toy/runs").symlink_to(Path("elsewhere").resolve())
    prune(STORE, Path("results"))
    assert entries()
    Path("elsewhere").rename("unmounted")
    with pytest.raises(InputError, match="leads nowhere"):
        prune(STORE, Path("results"))
    assert entries()


@pytest.mark.parametrize("renamed", ["results", "results/toy"])
def test_prune_spares_the_renamed_results_of_another_project(toy, renamed):
    Path("other").mkdir()
    toy.store = str(Path("store").resolve())
    with chdir("other"):
        toy.run()
        Path(renamed).rename(f"{renamed}-old")
    with pytest.raises(InputError, match="If it moved"):
        prune(STORE, Path("results"))
    with chdir("other"):
        toy.rate = 2
        toy.run()
    prune(STORE, Path("results"))
    assert len(entries()) == 2


def test_a_read_only_store_is_explained(toy):
    refusal = OSError(errno.EROFS, os.strerror(errno.EROFS), "store/users")
    refuse = mock.patch.object(Store, "register", side_effect=refusal)
    with refuse, pytest.raises(InputError, match=r"store/users.*must be writable"):
        toy.run()


WRITERS = {
    "python": lambda file: file.write(bytes(100_000)),
    "torch": lambda file: torch.save(bytes(100_000), file),
    "pyarrow": lambda file: pd.DataFrame({"a": range(100_000)}).to_parquet(file),
}


@pytest.mark.parametrize("library", WRITERS)
def test_a_full_disk_is_explained_whichever_library_meets_it(library):
    full = Path("/dev/full").open("wb", buffering=0)  # noqa: SIM115
    with full, pytest.raises(InputError, match="Free some space"), explained_disk_faults():
        WRITERS[library](full)
