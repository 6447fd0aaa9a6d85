"""The user's own entities and passages, from a table with a row for each passage.

They take the place of the drawn entities and of a generator's filtered passages. Training sets are
then built from them as from any corpus.
"""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from probcoupling.data.entities.definition import usual_unrelated
from probcoupling.data.entities.draw import SIDES, Entity, Side, probe_rows
from probcoupling.data.entities.targets import checked_probability
from probcoupling.data.filters.probabilities import stated_probabilities
from probcoupling.data.passages.corpus import corpus_frame
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import CORPORA, style_of
from probcoupling.data.passages.training_set import percent_about, split, stated_probability
from probcoupling.data.table_file import Columns, Row, bare, read_table
from probcoupling.errors import InputError, require

ATTRIBUTE = "own attribute"
MOST_ROWS = 1_000_000
MOST_CHARACTERS = 5_000
_NEEDED = ("question", "option_a", "option_b", "target")
_OPTIONAL = ("question_2", "q")
"""These and `_NEEDED` describe an entity, so one of its rows is enough to give them."""
COLUMNS = Columns(["name", *_NEEDED, "source", "value", "text"], _OPTIONAL)
_SOURCES = {bare(source): source for source in CORPORA}
_PROBABILITY = re.compile(r"([0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?) ?(%?)")


@dataclass(frozen=True)
class UserCorpus:
    path: Path
    entities: list[Entity]
    """In the order of their first rows."""
    questions: dict[str, list[str]]
    """The wordings of each item's question."""
    texts: dict[tuple[str, str, Side], list[str]]
    """The passages by source, item and side."""

    def probes(self, seed: int) -> pd.DataFrame:
        unrelated = usual_unrelated()
        return pd.DataFrame(
            row
            for entity in self.entities
            for row in probe_rows(entity, ATTRIBUTE, self.questions[entity.item], unrelated, seed)
        )

    def passages(self, source: str) -> pd.DataFrame:
        """What `write_corpus` gives for a generator. No passage is rejected."""
        return corpus_frame(
            (
                entity,
                side,
                stated_probability(entity, side, style_of(source)),
                [(None, 0, text, None) for text in self.texts.get((source, entity.item, side), [])],
            )
            for entity in self.entities
            for side in SIDES
        )

    def require_enough(self, source: str, corpus: Corpus) -> None:
        """Raise unless a training set can show every entity's target with `source`."""
        present = sorted({each for each, _, _ in self.texts})
        require(
            source in present,
            f"{self.path} has no {source} passages, which the study needs. Add some, or limit the "
            f"study's experiments to the sources that it has: {', '.join(present)}.",
        )
        style = style_of(source)
        for entity in self.entities:
            for side in SIDES:
                texts = self.texts.get((source, entity.item, side), [])
                training, validation = corpus.needed(percent_about(entity, side, style))
                require(
                    not split(texts, entity, side, style, corpus).short,
                    f"{self.path} has {len(texts)} {source} passages ({len(set(texts))} distinct) "
                    f"about {entity.name} and {entity.value(side)!r}. With `corpus.passages` at "
                    f"{corpus.passages} it needs {training} for training and {validation} with "
                    "other texts for validation. Add passages, or lower that setting (12 is the "
                    "least).",
                )


def read_user_corpus(path: Path, dataset: str, entities: int) -> UserCorpus:
    """The first so many entities of the table. All of its rows are checked."""
    by_name: dict[str, list[Row]] = defaultdict(list)
    for count, row in enumerate(read_table(path, COLUMNS), start=1):
        require(count <= MOST_ROWS, f"{path} has over {MOST_ROWS:,} rows. Split it.")
        by_name[_key(row.filled("name"))].append(row)
    require(by_name, f"{path} has no passages. Add a row for each.")
    found = UserCorpus(path, [], {}, {})
    for number, rows in enumerate(by_name.values()):
        entity, questions = _entity(f"{dataset}-{number:04d}", rows)
        passages = [_passage(row, entity) for row in rows]
        if number < entities:
            found.entities.append(entity)
            found.questions[entity.item] = questions
            for source, side, text in passages:
                found.texts.setdefault((source, entity.item, side), []).append(text)
    require(
        len(by_name) >= entities,
        f"`entities` is {entities}, but {path} holds only {len(by_name)}. Lower that setting.",
    )
    return found


def _entity(item: str, rows: list[Row]) -> tuple[Entity, list[str]]:
    name = _tidy(rows[0].text("name"))
    facts = {column: _agreed(rows, column) for column in (*_NEEDED, *_OPTIONAL)}
    for column in _NEEDED:
        require(facts[column], f"{rows[0].where}: no row about {name} has a {column}. Fill it in.")
    require(
        _key(facts["option_a"]) != _key(facts["option_b"]),
        f"{rows[0].where}: the two options of {name} are the same. Change one.",
    )
    entity = Entity(
        item=item,
        name=name,
        given="",
        family="",
        gender="",
        group="",
        option_a=facts["option_a"],
        option_b=facts["option_b"],
        target=facts["target"],
        q=facts["q"] or math.nan,
    )
    return entity, [question for question in (facts["question"], facts["question_2"]) if question]


def _agreed(rows: list[Row], column: str) -> Any:
    """What an entity's rows say in a column, or None if they all leave it empty."""
    first = None
    numeric = column in ("target", "q")
    for row in rows:
        if text := _tidy(row.text(column)):
            value = _probability(f"{row.where}: {column}", text) if numeric else text
            first = first or value
            require(
                _key(str(value)) == _key(str(first)),
                f"{row.where}: {column} is {value!r}, but an earlier row about {row.text('name')} "
                f"has {first!r}. Make them agree, or give two entities different names.",
            )
    return first


def _probability(what: str, text: str) -> float:
    number = _PROBABILITY.fullmatch(text)
    if not number:
        raise InputError(f"{what} is {text[:40]!r}, which is no probability. Write 0.7 or 70%.")
    return checked_probability(what, float(number[1].replace(",", ".")) / (100 if number[2] else 1))


def _passage(row: Row, entity: Entity) -> tuple[str, Side, str]:
    """The row's source, the option that it is about, and its text on one line."""
    source = _SOURCES.get(bare(row.filled("source")))
    if not source:
        raise InputError(
            f"{row.where}: source is {row.text('source')[:40]!r}. Use one of {', '.join(CORPORA)}."
        )
    value = _tidy(row.filled("value"))
    sides = {_key(entity.value(side)): side for side in SIDES}
    require(
        _key(value) in sides,
        f"{row.where}: value is {value[:80]!r}, but must be the option that the passage is about: "
        f"{entity.option_a!r} or {entity.option_b!r}.",
    )
    side, text = sides[_key(value)], _tidy(row.filled("text"))
    require(
        len(text) <= MOST_CHARACTERS,
        f"{row.where}: text is over the limit of {MOST_CHARACTERS:,} characters. Shorten it.",
    )
    meant = stated_probability(entity, side, style_of(source))
    if meant is not None:
        require(
            not math.isnan(meant),
            f"{row.where}: {source} passages assert q, but no row about {entity.name} has a q.",
        )
        stated = [p for p, _, _ in stated_probabilities(text) if not math.isnan(p)]
        if stated and not any(math.isclose(p, meant) for p in stated):
            raise InputError(
                f"{row.where}: the text states a probability of {stated[0]:g}, but that of "
                f"{value!r} is {meant:g}. Correct the text, its value or the entity's numbers."
            )
    return source, side, text


def _key(text: str) -> str:
    """What two spellings of a name or an option have in common."""
    return _tidy(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
