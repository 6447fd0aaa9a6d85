"""An entry of the setting `questions`: where the user's questions are, and how to read them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from probcoupling.data.table_file import SUFFIXES
from probcoupling.errors import require

AnswerIs = Literal["letter", "text", "index-from-0", "index-from-1", "a-is-right", "unknown"]


@dataclass(frozen=True, kw_only=True)
class QuestionSource:
    path: str
    """A file, or the id of a dataset on the Hugging Face hub."""
    config: str | None = None
    """The configuration of a hub dataset that has several."""
    split: str | None = None
    """The split of a hub dataset that has several."""
    revision: str | None = None
    """A branch, tag or commit of a hub dataset. None is `main`."""
    sample: int | None = None
    """The size of a seeded sample. None takes all of the questions, in their own order."""
    question_column: str | None = None
    choices_column: str | None = None
    answer_column: str | None = None
    answer_is: AnswerIs | None = None
    """How the key names the right option. None accepts the one reading that fits every row."""

    @property
    def on_hub(self) -> bool:
        path = Path(self.path)
        is_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.path)
        return bool(is_id) and path.suffix.lower() not in SUFFIXES and not path.exists()

    @property
    def stem(self) -> str:
        """What the dataset is named after."""
        if not self.on_hub:
            return Path(self.path).stem
        return "-".join(filter(None, (self.path, self.config, self.split)))

    def __post_init__(self) -> None:
        require(self.path, "path must name a file or a hub dataset")
        require(
            self.sample is None or self.sample >= 2, f"sample must be 2 or more, not {self.sample}"
        )
        require(
            self.on_hub or not (self.config or self.split or self.revision),
            f"config, split and revision belong to a hub dataset such as org/name, and "
            f"{self.path} is not one. Remove them",
        )


def as_block(entry: Any) -> Any:
    """In the settings, a bare path stands for the block that has only `path`."""
    return {"path": entry} if isinstance(entry, str) else entry


def how_to_set(setting: str) -> str:
    """The end of a message that sends the user to one of the fields above."""
    return f"set it in the study: `questions: [{{path: ..., {setting}}}]`."
