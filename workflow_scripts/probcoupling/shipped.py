"""The rules, resources and profiles that ship with the package."""

from pathlib import Path


def workflow_root() -> Path:
    """The folder that holds `rules/` and `resources/`: inside a wheel, or the checkout."""
    package = Path(__file__).resolve().parent
    bundled = package / "workflow"
    return bundled if (bundled / "Snakefile").is_file() else package.parents[1]


def resource(name: str) -> Path:
    """A file or folder under `resources/`.

    Code that a step imports must pass a string literal: that is how a job's spec learns which
    resources the job reads.
    """
    return workflow_root() / "resources" / name
