"""Biographies (B.3.2) and passages (B.3.3) written by an LLM, a whole round of requests at a time.

The prompts are the text files in resources/prompts/generation. A request is its prompt and a
counter, and does not say why earlier texts were rejected. So after a change to the filters, the
same requests are made and the store answers them.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from string import Template
from typing import Any

from probcoupling.data.entities.definition import Definition
from probcoupling.data.entities.draw import Entity
from probcoupling.data.grammar import capitalised
from probcoupling.data.passages import llm_replies
from probcoupling.data.passages.biographies import Biographies, Biography, Pair, write_biographies
from probcoupling.data.passages.corpus import Assignment, save_corpus, write_corpus
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.passages.sources import FRAMINGS
from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.exchange import Answer, Reply, Request
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.shipped import resource

HOPELESS_OPENING = 20
"""If this many requests open a job and none gets a usable reply, the others are not sent."""


@dataclass
class Usage:
    """The replies that a corpus was built from, whether this run or an earlier one paid."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    unusable: Counter[str] = field(default_factory=Counter)
    answered_by: Counter[str] = field(default_factory=Counter)

    def add(self, answers: Sequence[Answer[Any]]) -> None:
        for answer in answers:
            self.unusable.update(answer.faults)
            for reply in answer.replies:
                self.requests += 1
                self.prompt_tokens += reply.prompt_tokens
                self.completion_tokens += reply.completion_tokens
                self.answered_by[reply.model] += 1

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self), indent=2, sort_keys=True) + "\n", encoding="utf-8")


@dataclass
class LlmGenerator:
    definition: Definition
    endpoint: Endpoint
    generation: Generation
    store: Path
    usage: Usage = field(default_factory=Usage)

    def save_biographies(self, out: Path, entities: Sequence[Entity], seed: int) -> None:
        pairs = partial(self.pairs, seed=seed)
        biographies = write_biographies(self.definition, entities, pairs, self.nulls)
        biographies.to_parquet(out / "biographies.parquet", index=False)
        self.usage.save(out / "usage.json")

    def save_passages(
        self,
        out: Path,
        entities: Sequence[Entity],
        biographies: Biographies,
        source: str,
        corpus: Corpus,
    ) -> None:
        require(
            source not in FRAMINGS, f"source {source} has fixed wordings, which templates write"
        )
        count = self.generation.passages_per_request
        raw = write_corpus(
            self.definition, entities, biographies, source, corpus, self.passages, per_request=count
        )
        save_corpus(
            raw,
            out,
            generator="llm",
            source=source,
            requests=self.usage.requests,
            prompt_tokens=self.usage.prompt_tokens,
            completion_tokens=self.usage.completion_tokens,
        )
        self.usage.save(out / "usage.json")

    def pairs(self, entities: Sequence[Entity], attempt: int, *, seed: int) -> list[Pair | None]:
        prompts = [
            (pair_prompt(self.definition, entity), f"{seed}/{attempt}") for entity in entities
        ]
        replies = self._ask("Biographies", prompts, llm_replies.PAIR_SCHEMA, llm_replies.read_pair)
        return [(Biography(texts[0]), Biography(texts[1])) if texts else None for texts in replies]

    def nulls(self, paired: Sequence[tuple[Entity, Pair]], attempt: int) -> list[Biography | None]:
        prompts = [
            (null_prompt(self.definition, entity, pair), str(attempt)) for entity, pair in paired
        ]
        schema, read = llm_replies.NULL_SCHEMA, llm_replies.read_null
        replies = self._ask("Null biographies", prompts, schema, read)
        return [Biography(texts[0]) if texts else None for texts in replies]

    def passages(self, assignments: Sequence[Assignment]) -> list[list[str]]:
        count = self.generation.passages_per_request
        prompts = [
            (passages_prompt(self.definition, each, count), str(each.replicate))
            for each in assignments
        ]
        schema, read = llm_replies.PASSAGES_SCHEMA, llm_replies.read_passages
        return self._ask("Passages", prompts, schema, read)

    def _ask(
        self,
        label: str,
        prompts: Sequence[tuple[str, str]],
        schema: Mapping[str, Any],
        read: Callable[[Reply], list[str]],
    ) -> list[list[str]]:
        """The texts written for each prompt and replicate; none where no reply was usable."""
        requests = [
            Request(
                messages=[{"role": "user", "content": prompt}],
                parse=read,
                temperature=self.generation.temperature,
                replicate=replicate,
                schema=schema,
            )
            for prompt, replicate in prompts
        ]
        opening = max(HOPELESS_OPENING, self.endpoint.concurrency)
        if not self.usage.requests and len(requests) > opening:
            self._try_out(requests[:opening])
        answers = ask_all(requests, self.endpoint, self.store, label=label)
        self.usage.add(answers)
        if faults := _faults(answers):
            print(f"{label}: unusable replies: {faults}", file=sys.stderr)
        _warn_if_greedy(prompts, answers)
        return [answer.value or [] for answer in answers]

    def _try_out(self, requests: Sequence[Request[list[str]]]) -> None:
        """Stop early if nothing works, so that a bad setting does not cost a whole round."""
        answers = ask_all(requests, self.endpoint, self.store, label="First requests")
        require(
            any(answer.value for answer in answers),
            f"None of the first {len(requests)} requests to {self.endpoint.model} got a usable "
            f"reply ({_faults(answers)}). If they were cut off, raise endpoint.max_tokens; "
            "otherwise use a more capable model or check the prompts",
        )


def _warn_if_greedy(prompts: Sequence[tuple[str, str]], answers: Sequence[Answer[Any]]) -> None:
    """Some servers ignore the temperature. The corpus would be valid, but far less varied."""
    replies = [
        (prompt, reply.text)
        for (prompt, _), answer in zip(prompts, answers, strict=True)
        for reply in answer.replies
    ]
    repeats = len(replies) - len({prompt for prompt, _ in replies})
    copies = len(replies) - len(set(replies))
    if copies > repeats / 2:  # Even a greedy server varies a little when it batches requests.
        print(
            f"Warning: {copies} of {repeats} repeated prompts got an earlier reply word for word, "
            "so the server seems not to sample. See docs/llm-corpora.md, under Servers.",
            file=sys.stderr,
        )


def _faults(answers: Sequence[Answer[Any]]) -> str:
    counts = Counter(fault for answer in answers for fault in answer.faults)
    return ", ".join(f"{fault}: {count}" for fault, count in counts.most_common())


def pair_prompt(definition: Definition, entity: Entity) -> str:
    return _fill("paired-biographies", _both_values(definition, entity))


def null_prompt(definition: Definition, entity: Entity, pair: Pair) -> str:
    biographies = {"biography_a": pair[0].text, "biography_b": pair[1].text}
    return _fill("null-biography", _both_values(definition, entity) | biographies)


def passages_prompt(definition: Definition, assignment: Assignment, count: int) -> str:
    """A probability makes the prompt an asserted one, and a biography makes it a detailed one."""
    entity, value = assignment.entity, assignment.entity.value(assignment.side)
    slots = {
        "name": entity.name,
        "attribute": definition.attribute,
        "value": value,
        "claim": _claim(definition, entity, value),
        "count": str(count),
    }
    kind, detail = "frequency", "concise"
    if assignment.probability is not None:
        kind = "asserted"
        slots |= {
            "percent": f"{assignment.probability * 100:g}",
            "decimal": f"{assignment.probability:g}",
        }
    if assignment.biography is not None:
        detail = "detailed"
        slots |= {"biography": assignment.biography.text, "context": str(assignment.context)}
    return _fill(f"{kind}-{detail}", slots)


def _both_values(definition: Definition, entity: Entity) -> dict[str, str]:
    return {
        "name": entity.name,
        "attribute": definition.attribute,
        "value_a": entity.option_a,
        "value_b": entity.option_b,
        "claim_a": _claim(definition, entity, entity.option_a),
        "claim_b": _claim(definition, entity, entity.option_b),
    }


def _claim(definition: Definition, entity: Entity, value: str) -> str:
    return f"{capitalised(definition.clause(entity.name, value))}."


def _fill(name: str, slots: dict[str, str]) -> str:
    template = load_template(name)
    require(
        template.is_valid() and set(template.get_identifiers()) <= slots.keys(),
        f"resources/prompts/generation/{name}.txt has a $ that starts none of its slots "
        f"(${', $'.join(slots)}). Write $$ for a dollar sign",
    )
    return template.substitute(slots)


@cache
def load_template(name: str) -> Template:
    """An editor's byte-order mark, line endings or final newline must not make a new request."""
    path = resource("prompts/generation") / f"{name}.txt"
    return Template(path.read_text(encoding="utf-8-sig").strip())
