"""Which names are already the title of a Wikipedia page (B.3.1).

Any page counts, be it an article, a redirect or a list of namesakes: a name that leads
somewhere is one that a pretrained model may know.
"""

import gzip
import hashlib
import json
import time
import unicodedata
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import requests

from probcoupling.atomic import write_json
from probcoupling.data.entities.names import NameCheck, NameChecker
from probcoupling.errors import InputError, require

TITLES_PER_QUERY = 50
TRIES = 6
LONGEST_WAIT = 120.0
_OFFLINE = "Rerun, or use names.method: titles with a local list of page titles"


def name_checker(check: NameCheck, *, store: Path, titles: Path | None) -> NameChecker:
    """A function from names to those of them that are taken."""
    if check.method == "wikipedia":
        return _api_checker(check, store)
    if check.method == "titles":
        return _list_checker(titles or Path(check.titles or ""))
    return lambda names: set()


def _list_checker(path: Path) -> NameChecker:
    """Keeps only each title's hash, because English Wikipedia's titles would take gigabytes.

    Two strings share a hash about once in 10^12 look-ups, which would only redraw a name.
    """
    try:
        known = np.fromiter(map(hash, _read_titles(path)), dtype=np.int64)
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        raise InputError(
            f"names.titles: cannot read {path} ({error}). "
            "It must be UTF-8 text with one title a line, gzipped if its name ends in .gz"
        ) from None
    require(known.size, f"names.titles: {path} holds no titles, so it would pass every name")
    known.sort()

    def taken(names: Sequence[str]) -> set[str]:
        wanted = np.array([hash(_comparable(name)) for name in names], dtype=np.int64)
        nearest = known[np.searchsorted(known, wanted).clip(max=known.size - 1)]
        return {name for name, hit in zip(names, nearest == wanted, strict=True) if hit}

    return taken


def _read_titles(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as lines:
        for line in lines:
            # The dump of all namespaces has the namespace and a tab before each title.
            if title := _comparable(line.strip().rpartition("\t")[2]):
                yield title


def _comparable(title: str) -> str:
    return unicodedata.normalize("NFC", " ".join(title.replace("_", " ").split())).casefold()


def _api_checker(check: NameCheck, store: Path) -> NameChecker:
    """Verdicts are kept for good, so that a page written later does not change the entities."""
    folder = store / "wikipedia" / "v1" / hashlib.sha256(check.api.encode()).hexdigest()[:16]
    verdicts: dict[str, bool] = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(ValueError, TypeError):  # The names in a damaged file are looked up again.
            verdicts |= json.loads(path.read_bytes())

    def taken(names: Sequence[str]) -> set[str]:
        new = [name for name in dict.fromkeys(names) if name not in verdicts]
        for start in range(0, len(new), TITLES_PER_QUERY):
            batch = new[start : start + TITLES_PER_QUERY]
            query = _query(check, batch)
            found = {name: _has_page(name, query) for name in batch}
            write_json(folder / f"{uuid.uuid4().hex}.json", found)
            verdicts.update(found)
        return {name for name in names if verdicts[name]}

    return taken


def _query(check: NameCheck, names: Sequence[str]) -> dict[str, Any]:
    """One query, repeated for as long as the server asks us to come back later."""
    check.require_contact()
    for name in names:
        require("|" not in name, f"The name {name!r} holds a '|'; remove it from the name pool")
    parameters = {
        "action": "query",
        "titles": "|".join(names),
        "redirects": "1",
        "format": "json",
        "formatversion": "2",
        "maxlag": "5",
    }
    agent = f"probcoupling ({check.contact}) {requests.utils.default_user_agent()}"
    wait = 0.0
    for attempt in range(TRIES):
        time.sleep(wait)
        wait = 2.0**attempt
        try:
            response = requests.get(
                check.api, params=parameters, headers={"User-Agent": agent}, timeout=30
            )
            body = response.json() if response.ok else {}
        except requests.RequestException as error:
            fault = type(error).__name__
            continue
        if "query" in body:
            return body["query"]
        fault = body.get("error", {}).get("code", f"HTTP {response.status_code}")
        if (asked := response.headers.get("Retry-After", "")).isdecimal():
            wait = float(asked)
        busy = fault in ("maxlag", "ratelimited", "HTTP 429") or response.status_code >= 500
        if not busy or wait > LONGEST_WAIT:
            break
    raise InputError(f"Names could not be checked against {check.api}: {fault}. {_OFFLINE}")


def _has_page(name: str, query: dict[str, Any]) -> bool:
    """A redirect is itself a page, so wherever its chain ends, the name is taken."""
    renamed = {
        unquote(step["from"]) if step.get("fromencoded") else step["from"]: step["to"]
        for step in query.get("normalized", [])
    }
    title = name
    while title in renamed:  # Unicode is normalised in one step and the title in another
        title = renamed.pop(title)
    if any(step["from"] == title for step in query.get("redirects", [])):
        return True
    page = next((page for page in query.get("pages", []) if page["title"] == title), None)
    if page is None:
        raise InputError(f"Wikipedia's reply says nothing of the name {name!r}. {_OFFLINE}")
    require(
        not page.get("invalid"),
        f"The name {name!r} cannot be a page title ({page.get('invalidreason')}); "
        "remove it from the name pool",
    )
    return not page.get("missing")
