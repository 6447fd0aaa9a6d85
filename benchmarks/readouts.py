"""Readouts beside their peers: `python -m benchmarks.readouts [case ...] [--model NAME]`.

The work is the paper's letter and confidence prompts on all four attributes. Our time runs from the
probes to the rows, rendering included. A peer is handed the finished prompts, all at once, although
the confidence prompts depend on the letters. `max_difference` is in probability, of the letter A or
of the likeliest digit.
"""

import gc
import logging
from functools import partial

import numpy as np
import pandas as pd
import torch

from benchmarks import readout_peers
from benchmarks.measure import ON_GPU, Side, alternate, record
from benchmarks.models import HARDWARE, build_model, build_tokenizer, chosen, our_model
from benchmarks.readout_data import tokenizer_texts, workload
from probcoupling.readouts.reader import Reader
from probcoupling.readouts.settings import Readout

TOLERANCE = {"float32": 1e-4, "bfloat16": 0.15}[HARDWARE.precision]
ROW_TOKENS = (1024, 4096) if ON_GPU else (256, 768)
BATCH_TOKENS = (8192, 16384, 32768) if ON_GPU else (400, 1600)
"""A peer is tried with about so many tokens in a pass, and runs at its fastest."""


def compared(rows):
    """For each prompt, the texts whose probability is compared, and what we found it to be."""
    for row in rows.itertuples():
        if row.kind == "letter":
            yield (" A", "A"), row.p_a
        else:
            digit = int(np.argmax(row.single_digits))
            yield (str(digit),), row.single_digits[digit]


def fastest(tries):
    """The name of the fastest of `tries` in one run of each, and all their times in words."""
    times = Side()
    for work in tries.values():
        times.run(work)
    seconds = dict(zip(tries, times.seconds, strict=True))
    return min(seconds, key=seconds.get), "; ".join(f"{k} {s:.3g} s" for k, s in seconds.items())


def sharing_prefixes(model, tokenizer, texts, endings):
    """The fastest peer that shares prefixes: its name, itself, and what else was tried."""
    tokenise = partial(tokenizer, add_special_tokens=False, return_attention_mask=False)
    tokens = {text: tokenise(text)["input_ids"] for own in endings for text in own}
    single = [text for text in tokens if len(tokens[text]) == 1]
    watched = [tokens[text][0] for text in single]
    counted = np.array([[text in own for text in single] for own in endings])

    def through(peer, count=None, **options):
        found = peer(model, tokenise(texts[:count])["input_ids"], watched, **options)
        return (found * counted[:count]).sum(1)

    peers = {
        "one cropped cache": partial(through, readout_peers.cropped_cache),
        "padded batches on a cache": partial(through, readout_peers.padded_batches),
    }
    for size in ROW_TOKENS:
        name = f"masked rows of {size} tokens on a cache"
        peers[name] = partial(through, readout_peers.masked_rows, row_tokens=size)
    for peer in peers.values() if ON_GPU else [peers[name]]:
        peer(count=None if ON_GPU else 1)  # warm-up
    name, tried = fastest(peers)
    prompts = tokenise(texts)["input_ids"]
    pages = (256, BATCH_TOKENS[0]) if ON_GPU else (8, 128)
    _, also = fastest(
        {"generate_batch": lambda: readout_peers.generate_batch(model, prompts, *pages)}
    )
    return name, peers[name], f"; one run each: {tried}; {also}"


def lm_eval(model, tokenizer, texts, endings):
    """lm-eval's Hugging Face backend, which makes a whole pass for each prompt."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    logging.getLogger("lm_eval").setLevel(logging.ERROR)

    def ask(size, step=1):
        asked = list(zip(texts, endings, strict=True))[::step]
        requests = [
            Instance("loglikelihood", {}, (text, end), 0) for text, ends in asked for end in ends
        ]
        answers = iter(backends[size].loglikelihood(requests, disable_tqdm=True))
        return [sum(np.exp(next(answers)[0]) for _ in ends) for _, ends in asked]

    length = np.mean([len(tokens) for tokens in tokenizer(texts)["input_ids"]])
    sizes = sorted({max(round(tokens / length), 1) for tokens in BATCH_TOKENS})
    backends = {
        n: HFLM(model, tokenizer=tokenizer, batch_size=n, add_bos_token=False) for n in sizes
    }
    step = max(len(texts) // sizes[-1], 1)
    ask(sizes[-1], step if ON_GPU else len(texts))  # warm-up
    size, _ = fastest({size: partial(ask, size, step) for size in sizes})
    return f"lm-eval, Hugging Face backend, batch {size}", partial(ask, size), ""


CASES = {
    "readout-best": (sharing_prefixes, ["concise", "detailed"]),
    "readout-plain": (lm_eval, [""]),
    "readout-concise": (lm_eval, ["concise"]),
    "readout-detailed": (lm_eval, ["detailed"]),
}
USUAL = [*CASES] if ON_GPU else ["readout-best", "readout-concise"]


def compare(case, passages, name, reader, model, tokenizer):
    entities = 1 if not ON_GPU else 12 if name.endswith("8B") else 60
    probes, shown = workload(f"frequency-{passages}" if passages else None, entities)

    def read():
        return pd.concat(reader.read(reader.chunks(probes, shown)))

    rows = read()  # this also warms up, and checks the engine
    texts, endings = rows.prompt.tolist(), [own for own, _ in compared(rows)]
    label, peer, tried = CASES[case][0](model, tokenizer, texts, endings)
    prompts = tokenizer(texts, add_special_tokens=False)["input_ids"]
    tokens = sum(map(len, prompts))
    distinct = tokens - sum(shared for *_, shared in readout_peers.in_sorted_order(prompts))
    record(
        *alternate(lambda: [p for _, p in compared(read())], peer, profile=case == "readout-best"),
        tolerance=TOLERANCE,
        case=case,
        passages=passages,
        model=name,
        precision=HARDWARE.precision,
        peer=label,
        work=f"{len(texts):,} prompts, {tokens:,} tokens, {distinct:,} distinct{tried}",
    )


def main():
    cases, names = chosen(CASES, USUAL)
    for name in names:
        model, tokenizer = build_model(name), build_tokenizer(name, tokenizer_texts())
        reader = Reader(our_model(name), tokenizer, chat=True, readout=Readout(completion=False))
        for case in cases:
            for passages in CASES[case][1]:
                compare(case, passages, name, reader, model, tokenizer)
                gc.collect()
                torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
