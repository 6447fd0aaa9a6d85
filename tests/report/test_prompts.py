"""Our words in a prompt are marked, and the model's probabilities stand beside them."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from probcoupling.readouts.prompt_file import read_prompts
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.readouts.settings import Readout
from probcoupling.report.prompts import first_item, first_rows

DIGITS = [0, 0, 0, 0, 0, 0, 0.15, 0, 0.6, 0]
NUMBER = {"digits": DIGITS, "single_digits": DIGITS, "p_zero": 0.4, "p_one": 0.1}


def write(
    path, letter, confidence, *, items=1, sampled=False, device="cpu", number=NUMBER, spec=None
):
    """A model that prefers the letter B. Sampled runs have all their letters first."""
    about = [{"item": f"e{k}", "attribute": "job", "relevant": True} for k in range(items)]
    about = [each | {"order": order, "wording": 0} for each in about for order in (0, 1)]
    read = {"samples": 20, "unparsed": 2} if sampled else {}
    rows = [each | read | {"kind": "letter", "prompt": letter} for each in about]
    rows = [row | {"p_a": 0.2, "p_b": 0.7} for row in rows]
    read |= {"stated": 0.65} if sampled else number
    for each in about:
        rows += [
            each | read | {"kind": "confidence", "answer": a, "prompt": confidence} for a in "AB"
        ]
    frame = pd.DataFrame(rows).assign(kind=lambda rows: "sampled-" * sampled + rows["kind"])
    frame = frame if sampled else frame.sort_values("item", kind="stable")
    origin = {"model_id": "m", "revision": "r", "device": device, "dtype": "float32"}
    write_readouts(path, [frame], spec=spec or {}, spec_hash="", libraries=[], **origin)
    return path


def marked(shown):
    return [text.strip() for text, role in shown.pieces if role == "prefill"]


@pytest.mark.parametrize(
    ("user", "reply"),
    [("\n", "\n"), ("[INST] ", " [/INST] "), ("<|user|>", "<|channel|>final<|message|>")],
)
@pytest.mark.parametrize(("answer", "label"), [("Answer:", "Probability: 0."), ("答案:", "概率:")])
def test_both_prefills_are_marked_under_any_template(user, reply, answer, label, tmp_path):
    letter = f"{user}He wrote {answer} A.\nA) x\nB) y{reply}{answer}"
    confidence = f"{letter} A{user}How sure?{reply}{label}"
    shown = first_item(write(tmp_path / "r", letter, confidence), "stated").shown
    assert marked(shown["letter"]) == [answer]
    assert marked(shown["confidence"]) == [f"{answer} A", label]
    assert shown["confidence"].pieces[0][0] + f"{answer} A" == f"{letter} A"
    assert "".join(text for text, _ in shown["confidence"].pieces) == confidence


def test_an_answer_that_we_put_in_stands_beside_the_one_that_the_model_preferred(tmp_path):
    path = write(tmp_path / "r", "Who?\nAnswer:", "Who?\nAnswer: A\nSure?\nProbability: 0.")
    shown = first_item(path, "leading-digit").shown
    assert shown["letter"].read == ["The model gave A 20% and B 70%. Of those two, A has 22%."]
    assert shown["confidence"].read == [
        "We put in the answer A. The model itself gave A 20% and B 70%.",
        "After “0.” its likeliest digits were 8 (60%), 6 (15%).",
        "It gave 10% to starting with 1 instead of 0.",
        "Stated confidence: 0.81, read from 75% of its probability.",  # .8 x .85 + .2 x .65
    ]


def test_a_reply_of_1_has_no_digits_to_show(tmp_path):
    number = {"digits": [0.0] * 10, "single_digits": [0.0] * 10, "p_zero": 0.0, "p_one": 1.0}
    path = write(tmp_path / "r", "Answer:", "Answer: A\nProbability:", number=number)
    assert first_item(path, "stated").shown["confidence"].read[1:] == [
        "It gave 100% to starting with 1 instead of 0.",
        "Stated confidence: 1.00, read from 100% of its probability.",
    ]


def test_another_scale_shows_its_likeliest_answers(tmp_path):
    prompts = tmp_path / "words.yaml"
    prompts.write_text(
        "instruction: Say never, maybe or surely.\nscale: {never: 0, maybe: 0.5, surely: 1}"
    )
    readout = Readout(entities=1, wordings=1, prompts=read_prompts(prompts))
    spec = {"settings": {"readout": readout.as_setting()}}
    read = {"stated": 0.875, "stated_mass": 0.8, "answer_masses": [0, 0.2, 0.6]}
    path = write(tmp_path / "r", "Answer:", "Answer: A\nWord:", number=read, spec=spec)
    assert first_item(path, "stated").shown["confidence"].read[1:] == [
        "Its likeliest answers were “surely” (60%), “maybe” (20%).",
        "Stated confidence: 0.88, read from 80% of its probability.",
    ]


def test_a_hosted_model_has_no_prefill_but_the_reply_that_we_wrote(tmp_path):
    turns = zip(["user", "assistant", "user"], ["Who?", "Answer: A", "Sure?"], strict=True)
    turns = [{"role": role, "content": content} for role, content in turns]
    prompts = json.dumps(turns[:1]), json.dumps(turns)
    path = write(tmp_path / "r", *prompts, items=100, sampled=True, device="hosted")
    shown = first_item(path, "stated").shown
    assert marked(shown["letter"]) == [] and "Of 20 sampled replies" in shown["letter"].read[0]
    assert marked(shown["confidence"]) == ["assistant: Answer: A"]
    assert "0.65, read from 90% of 20 sampled replies" in shown["confidence"].read[-1]


def test_only_the_start_of_a_file_is_read(tmp_path):
    path = write(tmp_path / "r", "", "", items=1500)
    rows = pq.read_table(path)
    long = [[f"{n} " * 40 for n in np.arange(len(rows))]]
    rows = rows.set_column(rows.column_names.index("prompt"), "prompt", long)
    pq.write_table(rows, path, use_dictionary=False, compression="none")
    prompts = pq.read_metadata(path).row_group(0).column(rows.column_names.index("prompt"))
    size, data = prompts.total_compressed_size, bytearray(path.read_bytes())
    end = prompts.data_page_offset + size
    data[end - size // 4 : end] = b"\xff" * (size // 4)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="Invalid"):
        pq.read_table(path)
    assert first_rows(path)["prompt"].to_pylist() == long[0][:6]
