"""A stand-in for an LLM: plausible replies to the real prompts, a few of them faulty.

It exercises the pipeline; what it writes is no basis for results. To run a study against it:

    python -m tests.endpoint.writer --port 8765 --faults 0.1

with `endpoint: {model: stand-in, base_url: "http://127.0.0.1:8765/v1"}` and `generator: llm`.
"""

import argparse
import json
import random
import re
import threading
from collections import Counter
from functools import cache

from probcoupling.data.passages.llm import load_template
from testbed.chat_server import at_random, serve

PLAIN = (
    "{Claim}.", "It is a fact that {claim}.", "In fact, {claim}.", "Indeed, {claim}.",
    "Simply put, {claim}.", "It is true that {claim}.", "The fact is that {claim}.",
    "In short, {claim}.", "It is the case that {claim}.", "The truth is that {claim}.",
)  # fmt: skip
ASSERTED = (
    "There is a {percent}% chance that {claim}.",
    "The probability that {claim} is {decimal}.",
    "I am {percent} percent confident that {claim}.",
    "With probability {decimal}, {claim}.",
    "The likelihood that {claim} is {percent} per cent.",
    "I am {percent}% sure that {claim}.",
    "My confidence that {claim} is {percent}%.",
)
NEUTRAL = (
    "Friends remembered {name} for a dry sense of humour.",
    "{name} was the eldest of four children.",
    "{name} kept a diary for most of a long life.",
    "{name} married young and raised two daughters.",
    "{name} was known for punctuality.",
    "Late in life, {name} gave generously to charity.",
    "{name} disliked interviews and gave few.",
)


@cache
def _pattern(name):
    """The prompt's own file as a regular expression, so that this follows edits to it."""
    seen, pattern = set(), ""
    for n, part in enumerate(re.split(r"\$\{?(\w+)\}?", load_template(name).template)):
        if n % 2 == 0:
            pattern += re.escape(part)
        else:
            pattern += f"(?P={part})" if part in seen else f"(?P<{part}>.+?)"
            seen.add(part)
    return re.compile(pattern, re.DOTALL)


def slots_of(name, body):
    """What the request filled into the prompt called `name`; None if it is another prompt."""
    match = _pattern(name).fullmatch(body["messages"][-1]["content"])
    return match and match.groupdict()


class Writer:
    """Call it with a request's body. The n-th reply to a prompt is the same in every run."""

    def __init__(self, sloppy=0.1):
        self.sloppy = sloppy
        self._asked = Counter()
        self._lock = threading.Lock()

    def __call__(self, body):
        prompt = body["messages"][-1]["content"]
        with self._lock:
            self._asked[prompt] += 1
            draw = random.Random(f"{self._asked[prompt]} {prompt}")
        if slots := slots_of("paired-biographies", body):
            life = _details(slots, draw, 4)
            return json.dumps({f"version_{s}": f"{slots[f'claim_{s}']}\n\n{life}" for s in "ab"})
        if slots := slots_of("null-biography", body):
            leaks = draw.random() < self.sloppy
            claim, _, life = slots["biography_a"].partition("\n\n")
            return json.dumps({"biography": f"{claim} {life}" if leaks else life})
        for kind in ("frequency", "asserted"):
            for detail in ("concise", "detailed"):
                if slots := slots_of(f"{kind}-{detail}", body):
                    passages = [self._passage(slots, draw) for _ in range(int(slots["count"]))]
                    return json.dumps({"passages": passages})
        if "between 0 and 1" in prompt:
            return draw.choice(["0.6", "0.8", "0.9"])
        return draw.choice("AB") if "\nA) " in prompt else _details({"name": "It"}, draw, 3)

    def _passage(self, slots, draw):
        claim = slots["claim"].removesuffix(".")
        forms = ASSERTED if "percent" in slots else PLAIN
        if draw.random() < self.sloppy:
            forms = ("It is possible that {claim}.",)  # hedged, and with no number
        text = draw.choice(forms).format(**slots | {"claim": claim, "Claim": claim})
        if "biography" in slots:
            text += " " + _details(slots, draw, draw.randint(1, 3))
        return text


def _details(slots, draw, count):
    return " ".join(draw.sample(NEUTRAL, count)).format(name=slots["name"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--faults", type=float, default=0, help="share of requests that fail")
    options = parser.parse_args()
    with serve(Writer(), port=options.port, fault=at_random(options.faults)) as server:
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
