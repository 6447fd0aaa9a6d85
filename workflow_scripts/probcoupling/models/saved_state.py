"""Reading the state that an unfinished training saved."""

import sys
import zipfile
from pathlib import Path
from typing import Any

import torch


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged, so that the work is done again."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not read them
            whole = archive.testzip() is None
    except FileNotFoundError:
        return None
    except zipfile.BadZipFile:
        whole = False
    if not whole:
        print(f"The checkpoint {path} is damaged, so its work is done again.", file=sys.stderr)
        return None
    return torch.load(path, map_location="cpu", mmap=True)
