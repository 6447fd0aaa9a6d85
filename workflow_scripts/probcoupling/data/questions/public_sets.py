"""The five public question sets (B.2): their names, their sizes and their raw records.

The original files and a download give the same thing: each record under its item's id, with the
field names of the download.
"""

import csv
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from probcoupling.errors import InputError, require

NAMES = ("truthfulqa", "mmlu", "aqua-rat", "alphanli", "winogrande")

PAPER_SIZE = {"mmlu": 2000, "aqua-rat": 2000}
"""The paper takes a random subset of these, and the other sets whole."""
USUAL_SIZE = {"truthfulqa": 790, "alphanli": 1532, "winogrande": 1267} | PAPER_SIZE
"""How many questions each set gives by default."""

# Alternatives, best first: of each set's groups of patterns, the first that matches is read.
_ORIGINALS = {
    "truthfulqa": [["truthfulqa/TruthfulQA.csv"]],
    "mmlu": [["mmlu/test/*_test.csv"]],
    "aqua-rat": [["aqua_rat/train.json"], ["aqua_rat/dev.json", "aqua_rat/test.json"]],
    "alphanli": [["alphanli/chaosNLI_alphanli.jsonl"]],
    "winogrande": [["winogrande/dev.jsonl"]],
}
Record = dict[str, Any]

# The address and sha256 of the sets that come as one file.
FILES = {
    "truthfulqa": (
        "https://raw.githubusercontent.com/sylinrl/TruthfulQA/"
        "d71c110897f5d31c5d7f309e7bc316c152f6f031/TruthfulQA.csv",
        "b8d8ef1e12f98b4f2a9f47abc9765da0640b182b6c5d9b92f0c1a1f2f1e02e5c",
    ),
    "alphanli": (
        "https://huggingface.co/datasets/earino/chaosnli/resolve/"
        "eb7cc18dbfa0f161d93a2b22c7856ca0faafcf2b/raw/chaosNLI_alphanli.jsonl",
        "f55817ecc11a02ba3030cd7d2c567d23843456809020723abad53f4fde024c9e",
    ),
}

# The repository, configuration and split of the sets that come from the Hugging Face hub.
HUB = {
    "mmlu": ("cais/mmlu", "all", "test"),
    "aqua-rat": ("deepmind/aqua_rat", "raw", "train"),
    "winogrande": ("allenai/winogrande", "winogrande_xl", "validation"),
}


def require_known(name: str) -> None:
    require(name in NAMES, f"{name!r} is not a question set; choose from {', '.join(NAMES)}")


def original_files(folder: Path, name: str) -> list[Path]:
    """The files of one set in a folder that holds the sets as their authors published them."""
    require_known(name)
    found = [
        sorted(path for pattern in group for path in Path(folder).glob(pattern) if path.is_file())
        for group in _ORIGINALS[name]
    ]
    expected = " or ".join(" and ".join(group) for group in _ORIGINALS[name])
    require(
        any(found),
        f"{folder} does not hold the question set {name}: expected {expected}. "
        "Put the original files there, or name no folder to download the set.",
    )
    return next(files for files in found if files)


def read_originals(name: str, files: Sequence[tuple[str, Path]]) -> dict[str, Record]:
    """`files` pairs each original file's name, which holds its subject or split, with its path."""
    records: dict[str, Record] = {}
    for original, path in files:
        part = Path(original).stem
        try:
            records |= _with_ids(name, part, _read_file(name, part, path))
        except (ValueError, csv.Error) as error:
            raise InputError(
                f"{original} is not the original file of {name} ({error}). "
                "Replace it with an unmodified copy."
            ) from None
    return records


def download(name: str) -> dict[str, Record]:
    try:
        return _download_file(name) if name in FILES else _download_from_hub(name)
    except OSError as error:
        raise InputError(
            f"Could not download the question set {name}: {error}. Check the network, "
            "or name a folder of the original files (docs/questions.md)."
        ) from None


def _download_file(name: str) -> dict[str, Record]:
    from urllib.request import urlopen  # Planning imports this module, and does without it.

    address, sha256 = FILES[name]
    with urlopen(address, timeout=60) as response:
        content = response.read()
    require(
        hashlib.sha256(content).hexdigest() == sha256,
        f"{address} did not give the expected file of {name} (sha256 {sha256}). "
        "Try again, or name a folder of the original files (docs/questions.md).",
    )
    with TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content)
        return read_originals(name, [(name, path)])


def _download_from_hub(name: str) -> dict[str, Record]:
    from datasets import load_dataset  # takes seconds, and the other routes do without it

    repository, configuration, split = HUB[name]
    return _with_ids(name, split, load_dataset(repository, configuration, split=split).to_list())


def _read_file(name: str, part: str, path: Path) -> Iterator[Record]:
    # newline="" leaves rows to the csv module: MMLU's cells hold LF, CR and U+0085.
    with path.open(encoding="utf-8-sig", newline="") as file:
        if name == "truthfulqa":
            yield from csv.DictReader(file, strict=True)
        elif name == "mmlu":
            for question, a, b, c, d, answer in filter(None, csv.reader(file, strict=True)):
                yield {
                    "subject": part.removesuffix("_test"),
                    "question": question,
                    "choices": [a, b, c, d],
                    "answer": list("ABCD").index(answer),
                }
        else:  # JSON Lines, also where the name ends in .json
            yield from (json.loads(line) for line in file if line.strip())


def _with_ids(name: str, part: str, records: Iterable[Record]) -> dict[str, Record]:
    """An id is a row's number within its subject, split or set, so it can be looked up."""
    rows: Counter[str] = Counter()
    numbered = {}
    for record in records:
        group = record["subject"] if name == "mmlu" else part if name == "aqua-rat" else name
        numbered[f"{group}-{rows[group]}"] = record
        rows[group] += 1
    return numbered
