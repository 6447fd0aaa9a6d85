"""Readouts beside lm-eval's Hugging Face backend: `python -m benchmarks.readouts [case|model ...]`.

The work is the paper's letter and confidence prompts on all four attributes. Our time runs from the
probes to the rows, rendering included. The peer is handed the finished prompts and makes one pass
for each. It reads one letter or one digit: asking it for all that we store would slow it further.
`max_difference` is in probability. `work` also gives the ratio with our completion readout added.

On a GPU this takes about three minutes, and of lm-eval it needs the wheel alone.
"""

import gc
import logging
import sys

import numpy as np
import pandas as pd
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from benchmarks.measure import record, timed
from benchmarks.models import build_model, build_tokenizer, model_names
from benchmarks.readout_data import tokenizer_texts, workload
from probcoupling.readouts.reader import Reader
from probcoupling.readouts.settings import Readout

ON_GPU = torch.cuda.is_available()
CASES = {
    "readout-plain": None,
    "readout-concise": "frequency-concise",
    "readout-detailed": "frequency-detailed",
}
BATCH_TOKENS = (8192, 16384, 32768) if ON_GPU else (400, 1600)
"""The peer is tried at batch sizes that hold about so many tokens, and runs at the fastest."""


def entities(name):
    """On a CPU the peer needs minutes for one entity with detailed passages."""
    return 1 if not ON_GPU else 12 if name.endswith("8B") else 60


def peer_questions(rows, probes):
    """(prompt, endings, our probability of one of these endings) for each number compared."""
    by_key = probes.set_index(["item", "attribute", "wording"])
    questions = []
    for row in rows.itertuples():
        if row.kind == "letter":
            questions.append((row.prompt, (" A", "A"), row.p_a))
        elif row.kind == "confidence":
            digit = int(np.argmax(row.single_digits))
            questions.append((row.prompt, (str(digit),), row.single_digits[digit]))
        else:
            probe = by_key.loc[row.item, row.attribute, row.wording]
            questions.append((row.prompt, (probe.completion_a,), row.p_a))
            questions.append((row.prompt, (probe.completion_b,), row.p_b))
    return questions


def ask_peer(peer, questions):
    """How far the peer's probability is from ours, for each question."""
    requests = [
        Instance("loglikelihood", {}, (prompt, ending), 0)
        for prompt, endings, _ in questions
        for ending in endings
    ]
    answers = iter(peer.loglikelihood(requests, disable_tqdm=True))
    return [
        abs(sum(np.exp(next(answers)[0]) for _ in endings) - ours) for _, endings, ours in questions
    ]


def fastest_peer(model, tokenizer, questions, mean_tokens):
    sizes = sorted({max(round(tokens / mean_tokens), 1) for tokens in BATCH_TOKENS})
    sample = questions[:: max(len(questions) // sizes[-1], 1)][: sizes[-1]]
    peers = [HFLM(model, tokenizer=tokenizer, batch_size=n, add_bos_token=False) for n in sizes]
    ask_peer(peers[-1], sample if ON_GPU else sample[:1])
    return min(peers, key=lambda peer: timed(lambda: ask_peer(peer, sample))[0])


def compare(case, name, model, tokenizer):
    count = entities(name)
    probes, shown = workload(CASES[case], count)
    papers, with_completion, brief = (
        Reader(model, tokenizer, chat=True, readout=readout)
        for readout in (Readout(completion=False), Readout(), Readout(wordings=1, unrelated=False))
    )

    def ours(reader, shown=shown):
        return pd.concat(reader.read(reader.chunks(probes, shown)))

    fed = []
    embedding = model.get_input_embeddings()
    with embedding.register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel())):
        ours(with_completion) if ON_GPU else ours(brief, None)  # warm-up, and the engine's check
        all_seconds, all_rows = timed(lambda: ours(with_completion))
        fed.clear()
        seconds, rows = timed(lambda: ours(papers))

    questions = peer_questions(rows, probes)
    completions = peer_questions(all_rows[all_rows.kind == "completion"], probes)
    tokens = sum(map(len, tokenizer(rows.prompt.tolist(), add_special_tokens=False)["input_ids"]))
    peer = fastest_peer(model, tokenizer, questions, tokens / len(questions))
    peer_seconds, differences = timed(lambda: ask_peer(peer, questions))
    more_seconds, more_differences = timed(lambda: ask_peer(peer, completions))
    record(
        case=case,
        model=name,
        peer=f"lm-eval, Hugging Face backend, batch {peer.batch_size}",
        ours_seconds=seconds,
        peer_seconds=peer_seconds,
        max_difference=max(differences + more_differences),
        work=f"{count} entities, {len(rows):,} prompts, {tokens:,} tokens, {sum(fed):,} distinct; "
        f"ratio {(peer_seconds + more_seconds) / all_seconds:.2f} with the completion readout",
    )


def main(choices):
    names = [name for name in model_names() if any(part in name for part in choices)]
    unknown = [c for c in choices if c not in CASES and not any(c in name for name in names)]
    if unknown:
        sys.exit(f"Unknown: {unknown}. Choose from {[*CASES, *model_names()]}.")
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    # cuDNN's attention is compiled anew for every length, which would be charged to the peer.
    torch.backends.cuda.enable_cudnn_sdp(False)
    for name in names or model_names():
        model, tokenizer = build_model(name), build_tokenizer(name, tokenizer_texts())
        for case in [case for case in CASES if case in choices] or CASES:
            compare(case, name, model, tokenizer)
            gc.collect()
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main(sys.argv[1:])
