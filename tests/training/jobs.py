"""A small fine-tuning job on disk."""

import json

import pandas as pd
from safetensors.torch import load_file

from probcoupling.models.hardware import CPU
from probcoupling.models.lock import Lock
from probcoupling.models.tiny import tiny_model, tiny_tokenizer
from probcoupling.training.fine_tune import FineTune, fine_tune

NAMES = {"Ilse Marwick": "person-0", "Tomas Quill": "person-1", "Oda Brenn": "person-2"}


def write_job(folder, recipe, family="qwen3", **shape):
    """Validation says other things than training, so that a high rate overfits early."""
    rows = [
        {"item": NAMES[name], "split": "train", "text": f"{name} {verb} {job}."}
        for name in NAMES
        for verb in ("was", "worked as", "is known as")
        for job in ("a poet", "an actor", "a judge")
    ]
    unseen = "CDEFGHJKLNPRSUVWXYZ#$%&*+<=>@"
    rows += [
        {"item": NAMES[name], "split": "validation", "text": name[0] + unseen} for name in NAMES
    ]
    pd.DataFrame(rows).assign(side="a", asserted=False, stated=0.5).to_parquet(
        folder / "training_set.parquet"
    )
    tiny_model(family, **shape).save_pretrained(folder / "model")
    tiny_tokenizer(family).save_pretrained(folder / "model")
    lock = Lock(model_id=str(folder / "model"), revision="none", chat=True)
    (folder / "lock.json").write_text(json.dumps(lock.to_json()))
    return FineTune(
        lock=lock,
        training_set=folder / "training_set.parquet",
        recipe=recipe,
        entities=len(NAMES),
        seed=0,
        store=folder / "store",
        checkpoints=folder / "checkpoints",
        hardware=CPU,
    )


def finish(job, out, processes=1):
    """Run `job`; returns its log and weights."""
    out.mkdir()
    fine_tune(job, out, threads=1, processes=processes)
    return results(out)


def results(out):
    (weights,) = (out / "weights").glob("*.safetensors")
    return json.loads((out / "training.json").read_text()), load_file(weights)
