"""Read a model behind an OpenAI-compatible server: from its log probabilities, or else by sampling.

All replies go through the store of replies, so a job that is run again pays for none twice.
"""

import json
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from probcoupling.endpoint.client import ask_afresh, ask_all, is_stored
from probcoupling.endpoint.exchange import Reply, Request, Token
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.readouts import protocol
from probcoupling.readouts.parsing import GOES_ON, final_confidence, final_letter, opening_letter
from probcoupling.readouts.prompts import Prompt, shown_options
from probcoupling.readouts.protocol import TRIAL_ITEMS, Probe, Query, Row
from probcoupling.readouts.readout_file import Output, write_run
from probcoupling.readouts.sampled import SampledScorer, describe_unparsed, in_chunks, stream_name
from probcoupling.readouts.scale import Scale, final_value
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.shipped import resource
from probcoupling.streams import stream_seed

SHORT_REPLY = 24
"""Tokens that suffice for an answer that comes at once, with any decoration."""
TOP_LOGPROBS = 20
"""The most that OpenAI lists."""
LEAST_MASS = 0.5
"""Log probabilities are used if, on the first items, answers hold this much of the mass."""
MOST_UNSEEN, MOST_REQUESTS = 0.02, 6
"""A reply of "1" does not show what would follow "0.". A confidence is asked for again while
more than so much mass is unseen, up to so many requests."""
MOST_UNSEEN_SHARE = 0.2
"""If more of a confidence's mass than this stays unseen, the prompt gives no confidence."""
PILOT_REQUESTS = VARIETY_REQUESTS = 6
FEWEST_DISTINCT = 3
"""Not 2: rounding can make a greedy server that batches requests give a second reply."""

_ZERO, _ONE = r"0(?:\.\d*)?", r"1(?:\.0*)?"
_LEAD = r"[\s*_`$\"'(\[{#]*"
_BEFORE_ANSWER = re.compile(
    rf"{_LEAD}(?:(?:answer|probability|confidence|likelihood|belief)[*_]*:{_LEAD})?"
    rf"(?:\\boxed\{{{_LEAD})?",
    re.IGNORECASE,
)


class HostedModel:
    def __init__(self, endpoint: Endpoint, store: Path) -> None:
        self.endpoint, self.store = endpoint, store
        self.answered_by: set[str] = set()
        """The model's names in its replies: the nearest thing to a revision that an API has."""

    def ask(self, requests: Sequence[Request[Reply]], label: str) -> list[Reply]:
        """Asking again after an unparsed reply would bias the sample, so the first one stands."""
        if not requests:
            return []
        answers = ask_all(requests, self.endpoint, self.store, reask=False, label=label)
        replies = [answer.replies[0] for answer in answers]
        self.answered_by |= {reply.model for reply in replies if reply.model}
        return replies


def write_hosted(
    model: HostedModel,
    probes: pd.DataFrame,
    shown: pd.DataFrame | None,
    output: Output,
    *,
    readout: Readout,
    sampling: Sampling,
    seed: int,
) -> None:
    """Read `probes` into the file of `output`, whose revision is what the replies name."""
    items = protocol.probes_by_item(probes, readout, shown)
    readout = replace(readout, completion=False)
    exact, sampler = LogprobScorer(model, seed), HostedSampler(model, sampling.tokens)

    first = next(protocol.letter_queries(items[0], readout))
    if sampling.logprobs is False:
        reason = "sampling.logprobs is false"
    elif readout.texts.scale:
        reason = "a server shows only the tokens of its own reply, not those of a scale's answers"
    elif sampling.logprobs is None and sampler.has_stored(first, seed):
        reason = "this run's samples are stored already"
    else:
        reason = exact.fault(items[:TRIAL_ITEMS], readout, 0 if sampling.logprobs else LEAST_MASS)
    require(
        not (reason and sampling.logprobs),
        f"sampling.logprobs is true, but {model.endpoint.model} cannot be read that way: "
        f"{reason}. Remove the setting, and it will be sampled",
    )

    name = "hosted samples" if reason else "hosted logprobs"
    print(f"Readout engine: {name}" + (f", because {reason}." if reason else "."), file=sys.stderr)
    ask = SampledScorer(sampler, sampling, seed).ask if reason else exact.ask

    def read(own: Sequence[list[Probe]]) -> list[pd.DataFrame]:
        return [ask(chunk, readout) for chunk in in_chunks(own)]

    protocol.require_answers_on_scale(items, read, readout)
    frames = read(items)
    unread = f"{len(exact.unread):,} replies had no usable log probabilities"
    print(describe_unparsed(frames) if reason else unread, file=sys.stderr)
    write_run(frames, replace(output, revision=", ".join(sorted(model.answered_by))), name)


@cache
def _texts() -> dict[str, str]:
    return yaml.safe_load(resource("prompts/hosted.yaml").read_text(encoding="utf-8"))


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    question, *rest = prompt.turns
    return replace(prompt, turns=(f"{question}\n{prompt.hosted_instruction}", *rest)).messages()


def _as_text(prompt: Prompt) -> str:
    return json.dumps(_messages(prompt), ensure_ascii=False)


def _request(
    messages: list[dict[str, str]], tokens: int | None, replicate: str, top_logprobs: int = 0
) -> Request[Reply]:
    """At temperature 1, log probabilities are the same before and after a server's scaling."""
    return Request(
        messages=messages,
        parse=lambda reply: reply,
        temperature=1.0,
        max_tokens=tokens,
        replicate=replicate,
        top_logprobs=top_logprobs,
    )


class LogprobScorer:
    """Gives the columns of exact readouts, from one request for each prompt."""

    def __init__(self, model: HostedModel, seed: int) -> None:
        self._model, self._seed = model, seed
        self.unread: set[str] = set()
        """The prompts whose replies gave no mass, as they had reasoning or no log probabilities."""

    def fault(self, items: Sequence[list[Probe]], readout: Readout, least_mass: float) -> str:
        """Why the model cannot be read this way, judging by `items`; empty if it can."""
        probes = [probe for item in items for probe in item]
        (first,) = self._ask([next(protocol.letter_queries(probes, readout))], 0)
        if first.reasoned:
            return "it reasons before it answers"
        if not any(token.top for token in first.tokens) and first.ending != "refused":
            return "its server gives no log probabilities"
        rows = self.ask(probes, readout)
        if len(self.unread) > len(rows) / 10:
            return "many of its replies have reasoning or lack log probabilities"
        masses = {"letter": rows["p_a"] + rows["p_b"], "decimal": rows["p_zero"] + rows["p_one"]}
        rare = [name for name, mass in masses.items() if mass.mean() < least_mass]
        return f"its replies seldom start with a {rare[0]}" if rare else ""

    def ask(self, chunk: Sequence[Probe], readout: Readout) -> pd.DataFrame:
        return protocol.ask(chunk, self.score, readout)

    def score(self, queries: Sequence[Query]) -> list[Row]:
        rows: list[Row] = [{}] * len(queries)
        replies: list[list[Reply]] = [[] for _ in queries]
        pending = list(range(len(queries)))
        for attempt in range(MOST_REQUESTS):
            more = self._ask([queries[place] for place in pending], attempt)
            for place, reply in zip(pending, more, strict=True):
                replies[place].append(self._usable(queries[place], reply))
                rows[place] = self._row(queries[place], replies[place])
            pending = [place for place in pending if rows[place].pop("unseen", 0) > MOST_UNSEEN]
        return rows

    def _ask(self, queries: Sequence[Query], attempt: int) -> list[Reply]:
        replicate = f"{self._seed}/logprobs/{attempt}"
        requests = [
            _request(_messages(query.prompt), SHORT_REPLY, replicate, TOP_LOGPROBS)
            for query in queries
        ]
        return self._model.ask(requests, "log probabilities")

    def _usable(self, query: Query, reply: Reply) -> Reply:
        """After reasoning, probabilities hold for that one line of thought only."""
        if reply.reasoned or reply.ending == "refused" or not any(t.top for t in reply.tokens):
            self.unread.add(_as_text(query.prompt))
            return replace(reply, tokens=())
        return reply

    def _row(self, query: Query, replies: Sequence[Reply]) -> Row:
        text = _as_text(query.prompt)
        if query.kind == "confidence":
            return {"prompt": text, **number_masses(*(reply.tokens for reply in replies))}
        options = shown_options(query.probe.option_a, query.probe.option_b, query.order)
        return {"prompt": text, **letter_masses(replies[-1], *options)}


def _listed(token: Token) -> list[tuple[str, float]]:
    """The tokens that could have stood in this one's place, with their probabilities."""
    drawn = [] if token.text in dict(token.top) else [(token.text, token.logprob)]
    return [(text, min(math.exp(logprob), 1.0)) for text, logprob in (*token.top, *drawn)]


def _mass(token: Token, pattern: str, before: str = "") -> float:
    return sum(p for text, p in _listed(token) if re.fullmatch(pattern, (before + text).strip()))


def _from_answer(tokens: Sequence[Token], pattern: str) -> Sequence[Token]:
    """The tokens from the answer's place on: the first place, unless decoration takes that."""
    starts = accumulate((token.text for token in tokens), initial="")
    for place, (token, before) in enumerate(zip(tokens, starts, strict=False)):
        if _BEFORE_ANSWER.fullmatch(before) and _mass(token, pattern) > 0.5:
            return tokens[place:]
    return tokens


def letter_masses(reply: Reply, shown_a: str, shown_b: str) -> Row:
    """The mass on each letter where `reply` answers. "A" as the first word of prose has none."""
    tokens = _from_answer(reply.tokens, r"\(?[AB]\)?\.?")
    text = "".join(token.text for token in tokens)
    is_article = re.match(r"\s*A [a-z]", text) and opening_letter(text, shown_a, shown_b) != "A"
    if not tokens or is_article:
        return {"p_a": 0.0, "p_b": 0.0}
    return {"p_a": _mass(tokens[0], r"\(?A\)?\.?"), "p_b": _mass(tokens[0], r"\(?B\)?\.?")}


def number_masses(*replies: Sequence[Token]) -> Row:
    """The columns of a confidence from replies to one prompt, and the `unseen` mass.

    That is the mass on a 0 whose decimals no reply showed. It is also the mass on a 1 that no reply
    started with, if the model gives weight to larger numbers, so that the 1 may start "10%". It is
    left out, like that of a token which the server does not list.
    """
    numbers = [_from_answer(tokens, f"{_ZERO}|{_ONE}") for tokens in replies]
    rows = [_first_digits(tokens) for tokens in numbers]
    place = next((i for i, row in enumerate(rows) if row["digits"].any()), -1)
    row, tokens = rows[place], numbers[place]
    p_zero, p_one, has_decimals = row["p_zero"], row["p_one"], row["digits"].any()
    shares = [share for own in numbers if (share := _share_of_one(own)) is not None]
    doubtful = p_one and not shares and _mass(tokens[0], r"(?:[2-9]|1\d)\d*") > MOST_UNSEEN
    unseen = p_zero * (not has_decimals) + p_one * bool(doubtful)
    enough = unseen <= MOST_UNSEEN_SHARE * (p_zero + p_one)
    is_bare = not re.match(r"0\.\d", _text(tokens))
    return row | {
        "p_zero": p_zero * has_decimals,
        "p_one": p_one * (enough or has_decimals),
        "p_decimal": enough * (not is_bare) * p_zero * row["digits"].sum(),
        "p_exactly_zero": enough * is_bare * has_decimals * p_zero,
        "p_exactly_one": enough * (not doubtful) * p_one * (shares[0] if shares else 1),
        "unseen": unseen,
    }


def _text(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens).strip()


def _share_of_one(tokens: Sequence[Token]) -> float | None:
    """Of the replies that start with a 1, those that are just that number; None if this is none."""
    if not tokens or not re.fullmatch(_ONE, text := tokens[0].text.strip()):
        return None
    share, reached = 1.0, 1.0
    for token in tokens[1:]:
        share -= reached * sum(p for more, p in _listed(token) if GOES_ON.match(text + more))
        text, reached = text + token.text, reached * dict(_listed(token))[token.text]
        if not re.fullmatch(_ONE, text):
            break
    return max(share, 0.0)


def _first_digits(tokens: Sequence[Token]) -> Row:
    """The masses on a first 0 and 1, and on the first decimal if the reply shows it."""
    text = _text(tokens)
    row: Row = {"p_zero": 0.0, "p_one": 0.0, "digits": np.zeros(10), "single_digits": np.zeros(10)}
    other_scale = r"[1-9]\d|1\.0*[1-9]|[\d.]+ ?(?:%|/|per ?cent|out of|in \d)"
    if not tokens or re.match(other_scale, text):
        return row  # its 0 or 1 is no probability
    row["p_zero"], row["p_one"] = _mass(tokens[0], _ZERO), _mass(tokens[0], _ONE)
    starts = accumulate((token.text for token in tokens), initial="")
    for token, before in zip(tokens, starts, strict=False):
        if re.fullmatch(r"\s*(?:0\.?)?", before) and _mass(token, r"0\.\d+", before):
            # Decimals that share a token with their 0 have their mass from the whole vocabulary.
            given = 1 if before.strip() else row["p_zero"]
            for name, more in (("digits", r"\d*"), ("single_digits", "")):
                masses = [_mass(token, rf"0\.{digit}{more}", before) for digit in range(10)]
                row[name] = np.array(masses) / given
    if not row["digits"].any() and re.match(r"0(?![.,]?\d)", text):  # a bare 0 is 0.0
        row["digits"] = row["single_digits"] = np.eye(10)[0]
    return row


@dataclass(frozen=True, slots=True)
class HostedSample:
    """Only the final answer of a reply that ended normally counts."""

    reply: Reply
    label: str = ""
    """How a local model's reply would have started. A hosted one may write that itself."""

    @property
    def _unlabelled(self) -> str:
        return re.sub(rf"(?im)^[ *_]*{re.escape(self.label)}[*_]*", "", self.reply.answer)

    @property
    def text(self) -> str:
        return "" if self.reply.ending == "refused" else self.reply.text

    @property
    def cut(self) -> bool:
        return self.reply.ending in ("cut off", "broken off")

    def letter(self, shown_a: str, shown_b: str) -> str | None:
        as_written = final_letter(self.reply.answer, shown_a, shown_b)
        return as_written or final_letter(self._unlabelled, shown_a, shown_b)

    def confidence(self, scale: Scale) -> float | None:
        if scale:
            return final_value(scale, self._unlabelled)
        as_written = final_confidence(self.reply.answer)
        return final_confidence(self._unlabelled) if as_written is None else as_written


class HostedSampler:
    """Asks with a limit of `tokens`, and with the endpoint's ceiling where that is too little.

    A low limit is tried first because some providers charge a rate limit with the whole of it.
    """

    def __init__(self, model: HostedModel, tokens: int) -> None:
        self._model, self._tokens = model, tokens
        self._has_more_room = model.endpoint.ceiling > tokens

    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        return [_as_text(prompt) for prompt in prompts]

    def has_stored(self, query: Query, seed: int) -> bool:
        replicate = f"{stream_name(seed, query.kind)}/0"
        request = _request(_messages(query.prompt), self._tokens, replicate)
        return is_stored(request, self._model.endpoint, self._model.store)

    def sample(
        self, prompts: Sequence[Prompt], count: int, stream: str
    ) -> list[list[HostedSample]]:
        """If one of a prompt's replies is cut off, all of them are asked for again.

        To replace that one alone would favour the answers that come quickly.
        """
        self._require_variety(stream_seed(stream, count, self._tokens, *self.show(prompts)))
        pilot = self._replies(prompts[:PILOT_REQUESTS], 1, stream, self._tokens)
        if all(map(self._needs_room, pilot)):
            replies = self._replies(prompts, count, stream, None)
        else:
            replies = self._replies(prompts, count, stream, self._tokens)
            cut = [place for place, own in enumerate(replies) if self._needs_room(own)]
            again = self._replies([prompts[place] for place in cut], count, stream, None)
            for place, own in zip(cut, again, strict=True):
                replies[place] = own
        return [
            [HostedSample(reply, prompt.prefill) for reply in own]
            for prompt, own in zip(prompts, replies, strict=True)
        ]

    def _needs_room(self, replies: Sequence[Reply]) -> bool:
        return self._has_more_room and any(reply.ending == "cut off" for reply in replies)

    def _replies(
        self, prompts: Sequence[Prompt], count: int, stream: str, tokens: int | None
    ) -> list[list[Reply]]:
        requests = [
            _request(messages, tokens, f"{stream}/{number}")
            for messages in map(_messages, prompts)
            for number in range(count)
        ]
        replies = self._model.ask(requests, stream)
        return [replies[start : start + count] for start in range(0, len(replies), count)]

    def _require_variety(self, batch: int) -> None:
        """Stop, before paying, at a server that decodes greedily, fixes its seed or caches.

        Its identical replies would read as certainty. The questions cannot reveal this, since a
        model may really be certain, so we send an open prompt. Each batch of questions has its
        own check: a stored batch then needs no server, and a new one relies on no old check.
        """
        endpoint, messages = (
            self._model.endpoint,
            [{"role": "user", "content": _texts()["variety"]}],
        )
        for tokens in (max(self._tokens, SHORT_REPLY), None):
            requests = [_request(messages, tokens, f"{batch}/{n}") for n in range(VARIETY_REQUESTS)]
            replies = self._model.ask(requests, "does the server sample")
            if len(_distinct(replies)) >= FEWEST_DISTINCT:
                return
            if not self._needs_room(replies):
                break
        texts = _distinct(ask_afresh(requests, endpoint))  # the server may have been repaired since
        require(
            any(texts),
            f"{endpoint.model} wrote nothing within {tokens or endpoint.ceiling:,} tokens. If it "
            "reasons before it answers, raise endpoint.max_tokens, or turn reasoning off in "
            "endpoint.extra",
        )
        require(
            len(texts) >= FEWEST_DISTINCT,
            f"{endpoint.model} is not sampling: {VARIETY_REQUESTS} requests for random words at "
            f"temperature 1 got {len(texts)} distinct, so its answers would all look certain. Turn "
            "off greedy decoding, fixed seeds and response caches on the server. For `transformers "
            "serve`, set endpoint.extra to "
            """{generation_config: '{"do_sample": true, "top_k": 0}'}""",
        )


def _distinct(replies: Sequence[Reply]) -> set[str]:
    return {reply.text.strip() for reply in replies}
