"""The slow way, with nothing of the scorer in it: one plain forward pass for each stored prompt."""

import numpy as np
import pandas as pd
import torch

NUMBERS = ["p_a", "p_b", "p_zero", "p_one", "digits", "single_digits"]


@torch.inference_mode()
def next_token_probabilities(model, ids):
    """After each of `ids`. An adapter may put tokens of its own before them."""
    output = model(input_ids=torch.tensor([ids], device=model.device), use_cache=False)
    return output.logits[0, -len(ids) :].double().softmax(-1).cpu().numpy()


def plain_readouts(model, tokenizer, rows, probes):
    """`rows` with every probability computed anew from the `prompt` column."""
    words = tokenizer.batch_decode(
        [[token] for token in range(len(tokenizer))], clean_up_tokenization_spaces=False
    )

    def tokens(*texts):
        return [token for token, word in enumerate(words) if word in texts]

    def encode(text):
        return tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)

    numerals = [token for token, word in enumerate(words) if word.isascii() and word.isdigit()]
    leading = [[token for token in numerals if words[token][0] == d] for d in "0123456789"]
    single = [tokens(digit) for digit in "0123456789"]
    named = {word: tokens(word, " " + word) for word in "AB01"}
    by_key = probes.set_index(["item", "attribute", "wording"])

    def continuation(prompt, ending):
        ids, start = encode(prompt + ending).input_ids, len(encode(prompt).input_ids)
        p = next_token_probabilities(model, ids)
        return np.prod([p[at - 1, ids[at]] for at in range(start, len(ids))])

    def read(row):
        if row.kind == "completion":
            probe = by_key.loc[row.item, row.attribute, row.wording]
            return {
                "p_a": continuation(row.prompt, probe.completion_a),
                "p_b": continuation(row.prompt, probe.completion_b),
            }
        encoded = encode(row.prompt)
        p = next_token_probabilities(model, encoded.input_ids)
        if row.kind != "confidence":
            return {"p_a": p[-1, named["A"]].sum(), "p_b": p[-1, named["B"]].sum()}
        start = p[encoded.char_to_token(row.prompt.rindex("0")) - 1]
        return {
            "p_zero": start[named["0"]].sum(),
            "p_one": start[named["1"]].sum(),
            "digits": [p[-1, group].sum() for group in leading],
            "single_digits": [p[-1, group].sum() for group in single],
        }

    numbers = pd.DataFrame([read(row) for row in rows.itertuples()], rows.index, NUMBERS)
    return rows.assign(**numbers)


def masses(rows):
    """Every probability in `rows`, as one vector."""
    return np.concatenate([np.hstack([[], *rows[name].dropna()]) for name in NUMBERS])


def assert_matches_plain_passes(model, tokenizer, rows, probes):
    """To 1e-4, and to 0.2% of each mass, since a random model's masses are all small."""
    ours, plain = masses(rows), masses(plain_readouts(model, tokenizer, rows, probes))
    np.testing.assert_allclose(ours, plain, rtol=0, atol=1e-4)
    np.testing.assert_allclose(ours, plain, rtol=2e-3, atol=0)
