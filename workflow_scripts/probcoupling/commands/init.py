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
    texts = {"Snakefile": SNAKEFILE} | {
        name: (workflow_root() / name).read_text() for name in COPIED
    }
    for name, text in texts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x") as file:
                file.write(text)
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
    print(f"Next, in {folder}: snakemake all")
