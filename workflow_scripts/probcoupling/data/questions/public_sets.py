"""The five public question sets of section B.2: their names, sizes and original files."""

from pathlib import Path

from probcoupling.errors import require

NAMES = ("truthfulqa", "mmlu", "aqua-rat", "alphanli", "winogrande")

PAPER_SIZE = {"mmlu": 2000, "aqua-rat": 2000}
"""The paper takes a random subset of these, and the other sets whole."""

# Alternatives, best first: of each set's groups of patterns, the first that matches is read.
_ORIGINALS = {
    "truthfulqa": [["truthfulqa/TruthfulQA.csv"]],
    "mmlu": [["mmlu/test/*_test.csv"]],
    "aqua-rat": [["aqua_rat/train.json"], ["aqua_rat/dev.json", "aqua_rat/test.json"]],
    "alphanli": [["alphanli/chaosNLI_alphanli.jsonl"]],
    "winogrande": [["winogrande/dev.jsonl"]],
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
