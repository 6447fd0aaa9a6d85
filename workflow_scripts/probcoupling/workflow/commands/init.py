"""`probcoupling init DIR`: a study folder that uses the installed rules and resources."""

import argparse
from pathlib import Path

from probcoupling.shipped import workflow_root

SNAKEFILE = """\
from probcoupling.shipped import workflow_root


include: workflow_root() / "Snakefile"
"""
COPIED = ("config.yaml", "slurm/config.yaml", "profiles/default/config.yaml")


def init(folder: Path) -> None:
    """Write the files that `folder` lacks, and leave those that it has."""
    root = workflow_root()
    examples = sorted(str(path.relative_to(root)) for path in root.glob("examples/**/*.*"))
    texts = {"Snakefile": SNAKEFILE} | {
        name: (root / name).read_text(encoding="utf-8") for name in (*COPIED, *examples)
    }
    docs = folder / "docs"
    if docs.is_symlink() and docs.readlink().match("probcoupling/workflow/docs"):
        docs.unlink()  # ours, but perhaps of another environment
    for name in (*texts, docs.name):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if path == docs:
                path.symlink_to(root / name)  # a copy would not follow an upgrade
            else:
                with path.open("x", encoding="utf-8") as file:
                    file.write(texts[name])
            print(f"Wrote {path}")
        except FileExistsError:
            print(f"Kept your {path}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="probcoupling")
    command = parser.add_subparsers(required=True).add_parser("init", help="lay out a study folder")
    command.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        init(folder)
    except OSError as error:
        parser.exit(1, f"Error: cannot lay out {folder}: {error}\n")
    print(
        f"The built-in studies, models and datasets are in {workflow_root() / 'resources'}.\n"
        f"Next, in {folder}:\n"
        "  snakemake all --config study=examples/small.yaml   # one model, in context\n"
        "  snakemake all                                      # `quick`: fine-tuning too"
    )
