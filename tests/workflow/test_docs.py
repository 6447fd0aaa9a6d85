"""The links in the docs lead somewhere, and their commands and examples work as printed."""

import re
import shlex
import shutil
import textwrap

import pytest
import yaml

from probcoupling.readouts.prompt_file import read_prompts
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.study import Study
from tests.workflow.checkout import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
ORIGINALS = ["truthfulqa/TruthfulQA.csv", "mmlu/test/a_test.csv", "aqua_rat/train.json"]
ORIGINALS += ["alphanli/chaosNLI_alphanli.jsonl", "winogrande/dev.jsonl"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(language):
    return [textwrap.dedent(block) for block in re.findall(f"```{language}\n(.*?)```", TEXT, re.S)]


def block_with(language, text):
    return next(block for block in blocks(language) if text in block)


def commands(program):
    """The arguments of each distinct command, whether it stands in a block or in a sentence."""
    found = re.findall(rf"(?:^ *|`){program} ([^`\n]*)", TEXT.replace("\\\n", ""), re.MULTILINE)
    return sorted({tuple(shlex.split(command, comments=True)) for command in found})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_modules_and_tests_that_commands_name_exist():
    modules = [f"{words[0].replace('.', '/')}.py" for words in commands("python -m")]
    tests = [words[-1] for words in commands("pytest")]
    assert modules and tests
    assert [p for p in modules + tests if "NAME" not in p and not (ROOT / p).exists()] == []


def test_the_prompts_file_is_read(tmp_path):
    (tmp_path / "own.yaml").write_text(block_with("yaml", "scale:"))
    assert len(read_prompts(tmp_path / "own.yaml").scale) == 101


# tests/data/entities/test_definition.py builds corpora from the blocks that are datasets.
@pytest.mark.parametrize(
    "block", [b for b in blocks("yaml") if not b.startswith("attribute:") and "scale:" not in b]
)
def test_settings_plan(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = yaml.safe_load(block)
    if "endpoint" in settings:
        settings["endpoint"].setdefault("model", "any")  # a block may show just the key it adds
    (tmp_path / "mine.yaml").write_text(block)
    (tmp_path / "mass.py").write_text(block_with("python", "def draw("))
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    if settings.keys() & {"experiments", "vary"}:
        (tmp_path / "config.yaml").write_text("study: mine.yaml")
    for study in settings.get("overrides", [None]):
        assert Study(load_settings({"study": study})).runs


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [c for c in commands("snakemake") if c != ("--unlock",)], ids=" ".join
)
def test_commands_plan(arguments, fresh, request):
    if "conda" in arguments and not shutil.which("conda"):
        pytest.skip("needs conda")
    (fresh.path / "config.yaml").write_text(block_with("yaml", "smollm2-1.7b"))
    (fresh.path / "instruments.yaml").write_text(block_with("yaml", "attribute:"))
    (fresh.path / "mine.csv").write_text(block_with("csv", "question,"))
    (fresh.path / "FOLDER").mkdir()
    for name in ORIGINALS:
        (fresh.path / "FOLDER" / name).parent.mkdir(parents=True)
        (fresh.path / "FOLDER" / name).touch()
    if "frozen_corpus=path/to/data" in arguments:  # we have no corpus of the paper's size
        shutil.copytree(
            request.getfixturevalue("smoke").results / "data", fresh.path / "path/to/data"
        )
        arguments = [argument.replace("=paper", "=smoke") for argument in arguments]
    assert "Job stats" in fresh.snakemake("--dry-run", *arguments)


@pytest.mark.slow
def test_the_recipe_adds_a_figure(finished):
    (finished.path / "mass.py").write_text(block_with("python", "def draw("))
    finished.configure(yaml.safe_load(block_with("yaml", "mass.py")))
    finished.snakemake("mass")
    assert (finished.results / "figures/mass.png").exists()
    finished.snakemake("all")
    assert '<section id="mass">' in (finished.results / "report.html").read_text()
    finished.replace("mass.py", "canvas(5, 2)", "canvas(6, 2)")
    assert finished.pending() == {"figures/mass.png", "report.html"}


def test_a_figure_is_redrawn_from_python(smoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(block_with("python", "write_figure(").replace("results/paper", str(smoke.results)))
    assert (tmp_path / "fig8.png").exists()
