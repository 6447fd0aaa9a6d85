"""Which model a server really runs, so that it is never credited with another one's replies.

Replies are filed under the name that was asked for and not under the address, because a server on
a cluster moves between nodes. But two servers can give one name to different models. Each reply
says which model wrote it, so a stored reply is used only if the server at hand reports the same.
"""

import json
import sys
import threading
from contextlib import suppress
from pathlib import Path

from probcoupling.atomic import write_json
from probcoupling.endpoint.connection import Connection
from probcoupling.endpoint.preflight import greet
from probcoupling.endpoint.secrets import public_extra
from probcoupling.errors import InputError, require
from probcoupling.hashing import digest


class ServedModel:
    """Shared by threads. What each address reports is noted in the store, under `servers/`.

    A note holds for as long as the server's list of models stays the same. Without a note, the
    first new reply gives the name, or else one tiny request does.
    """

    def __init__(self, connection: Connection, store: Path) -> None:
        self._endpoint = endpoint = connection.endpoint
        self._address = connection.address
        folder = store / "servers" / digest([endpoint.model, public_extra(endpoint.extra)], 16)
        self._note = folder / f"{digest(self._address, 16)}.json"
        listed = connection.listed_models()
        self._listing = None if listed is None else digest(listed, 16)
        self._lock = threading.Lock()
        self._silent = False
        self._taken_on_trust: set[str] = set()
        self._noted = self._noted_name()
        self.name = endpoint.version or self._noted
        """What the server reports as its model. None until that is known."""

    def wrote(self, model: str) -> bool:
        """Whether a stored reply that names `model` is one of this server's model."""
        if not model:
            return True
        with self._lock:
            if self.name is None and not self._silent:
                self._find_name()
            if self.name is None:
                self._taken_on_trust.add(model)
            return self.name in (None, model)

    def notice(self, model: str) -> None:
        """Take note of a new reply's model. `InputError` if other replies were by another."""
        if not model:
            return
        with self._lock:
            expected = self._taken_on_trust if self.name is None else {self.name}
            if self._noted != model:
                self._write_note(model)
            others = expected - {model, ""}
            require(
                not others,
                f"{self._address} now answers as {model!r}, but the replies must be by "
                f"{', '.join(map(repr, sorted(others)))}. Bring that model back, or set "
                f"endpoint.version to {model!r} to have all of them written by the new one, which "
                "is paid for. If the server mixes versions, name one version in endpoint.model",
            )
            self.name = model

    def require_chosen(self, authors: set[str]) -> None:
        """Before paying for a request to which only `authors` have stored replies."""
        require(
            self._endpoint.version or not authors or any(map(self.wrote, authors)),
            f"{self._address} answers as {self.name!r}, but the replies that are stored under the "
            f"name {self._endpoint.model!r} are by {', '.join(map(repr, sorted(authors)))}. Set "
            f"endpoint.version to the latter to use them, or to {self.name!r} to pay for new ones",
        )

    def _find_name(self) -> None:
        self.name = self._noted_name()  # A job beside this one may have found it by now.
        if self.name is not None:
            return
        try:
            self.name = greet(self._endpoint)
        except InputError as error:
            self._do_without_server(error)
        else:
            self._write_note(self.name)

    def _do_without_server(self, error: InputError) -> None:
        """Stored replies need no server, unless the store knows several models by this name."""
        notes = [self._note] if self._note.exists() else self._note.parent.glob("*.json")
        names = {note["reports"] for note in map(_read_note, notes) if note}
        require(
            len(names) < 2,
            f"The store has replies by several models under the name {self._endpoint.model!r} "
            f"({', '.join(sorted(names))}), and the server cannot say which it runs. {error}",
        )
        self.name, self._silent = next(iter(names), None), True
        print(
            f"Warning: {self._address} cannot say which model it runs, so the replies that are "
            f"stored under the name {self._endpoint.model!r} are taken to be its own.",
            file=sys.stderr,
        )

    def _noted_name(self) -> str | None:
        note = _read_note(self._note)
        return note["reports"] if note and self._listing in (None, note["listing"]) else None

    def _write_note(self, model: str) -> None:
        self._noted = model
        note = {"address": self._address, "reports": model, "listing": self._listing}
        with suppress(OSError):  # A read-only store then costs one tiny request each time.
            write_json(self._note, note)


def _read_note(path: Path) -> dict[str, str] | None:
    try:
        note = json.loads(path.read_bytes())
        return {"reports": str(note["reports"]), "listing": str(note["listing"])}
    except (OSError, ValueError, LookupError, TypeError):
        return None
