"""Use from outside the checkout. Only the package is installed anew; its libraries are borrowed."""

import site
import subprocess
import sys

import pytest

from probcoupling.workflow.commands.init import init
from tests.workflow.checkout import ROOT


def test_init_never_overwrites(tmp_path):
    (tmp_path / "config.yaml").write_text("study: smoke\n")
    init(tmp_path)
    init(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "study: smoke\n"
    assert (tmp_path / "slurm/config.yaml").read_text() == (ROOT / "slurm/config.yaml").read_text()


@pytest.mark.parametrize(
    ("target", "ours"), [("gone/probcoupling/workflow/docs", True), ("unmounted/docs", False)]
)
def test_init_renews_only_its_own_link_to_the_docs(tmp_path, target, ours):
    (tmp_path / "docs").symlink_to(tmp_path / target)
    init(tmp_path)
    assert (tmp_path / "docs").readlink() == (ROOT / "docs" if ours else tmp_path / target)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_completes_smoke(tmp_path, origin):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", ROOT)
        (source,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "--no-deps", source)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    assert str(packages) in run(python, "-c", "import probcoupling; print(probcoupling.__file__)")

    run(tmp_path / "venv/bin/probcoupling", "init", "study")
    for target in ("check", "all", "plan", "partial", "prune"):
        run(python, "-m", "snakemake", target, "--config", "study=smoke", cwd=tmp_path / "study")
    assert (tmp_path / "study/results/smoke/report.html").exists()
    assert (tmp_path / "study/docs/settings.md").resolve(strict=True).is_relative_to(packages)
    small = ("study=examples/small.yaml", "models=tiny-random")
    run(python, "-m", "snakemake", "fig3", "--config", *small, cwd=tmp_path / "study")
    assert (tmp_path / "study/results/small/figures/fig3.png").exists()
