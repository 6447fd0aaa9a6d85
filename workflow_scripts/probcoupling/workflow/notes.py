"""Small files through which the head and its jobs talk while they run. No result uses them."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from probcoupling.atomic import write_json
from probcoupling.hashing import digest

SECONDS_BETWEEN_NOTES = 3


@dataclass(frozen=True, kw_only=True)
class Note:
    """How far a job has come. Times are seconds since 1970."""

    started: float
    computes: bool = False
    """False until the job has found that the store lacks its result."""
    bar: str = ""
    """Its latest progress bar, in words."""
    due: float | None = None
    """When that bar will be full."""
    published: float | None = None


class Follower(NamedTuple):
    """A job that the first job of its bundle carries out."""

    spec: str
    log: str


@dataclass(frozen=True)
class Notes:
    """Those of one command. Each job is named by its first output."""

    folder: str

    def _file(self, output: str, kind: str) -> Path:
        return Path(self.folder, f"{digest(output)}.{kind}.json")

    def _read(self, output: str, kind: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self._file(output, kind).read_bytes())

    def read(self, output: str) -> Note | None:
        fields = self._read(output, "note")
        return Note(**fields) if fields else None

    def is_published(self, output: str) -> bool:
        note = self.read(output)
        return bool(note and note.published)

    def write(self, output: str, note: Note) -> None:
        write_json(self._file(output, "note"), asdict(note))

    def clear(self, output: str) -> None:
        self._file(output, "note").unlink(missing_ok=True)

    def followers(self, output: str) -> list[Follower]:
        return [Follower(*each) for each in self._read(output, "followers") or []]

    def set_followers(self, output: str, followers: Sequence[Follower]) -> None:
        write_json(self._file(output, "followers"), followers)


class Reporter:
    """Keeps the note of a job that starts now."""

    def __init__(self, notes: Notes, output: str) -> None:
        self._notes, self._output = notes, output
        self._note = Note(started=time.time())
        self._update()

    def _update(self, **changes: Any) -> None:
        self._note, self._written = replace(self._note, **changes), time.time()
        self._notes.write(self._output, self._note)

    def published(self) -> None:
        self._update(published=time.time())

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Pass on what the step's progress bars show."""
        self._update(computes=True)
        draw = tqdm.display

        def display(bar: Any, *args: Any, **kwargs: Any) -> Any:
            self._saw(bar)
            return draw(bar, *args, **kwargs)

        tqdm.display = display  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            tqdm.display = draw  # type: ignore[method-assign]

    def _saw(self, bar: Any) -> None:
        counts = bar.total and type(bar) is tqdm  # a library's bar, as for loading, is a subclass
        if not counts or time.time() < self._written + SECONDS_BETWEEN_NOTES:
            return
        state = bar.format_dict
        gained, left = bar.n - state["initial"], bar.total - bar.n
        due = time.time() + state["elapsed"] * left / gained if gained > 0 and left > 0 else None
        self._update(bar=f"{bar.desc.rstrip(': ')} {bar.n / bar.total:.0%}".strip(), due=due)
