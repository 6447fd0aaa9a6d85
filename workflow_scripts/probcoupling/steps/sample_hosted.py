"""Sampled readouts of a hosted model: on its own, or with passages in context."""

import sys

from probcoupling.endpoint.settings import Endpoint
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.readouts.sampled.asking import probes_in_parts
from probcoupling.readouts.sampled.hosted import HostedSampler
from probcoupling.readouts.sampled.readouts import describe_unparsed, sample_readouts
from probcoupling.readouts.sampled.settings import Sampling
from probcoupling.readouts.settings import Readout
from probcoupling.steps.task import Task


def run(
    task: Task,
    *,
    endpoint: Endpoint,
    readout: Readout,
    sampling: Sampling,
    passages: int,
    seed: int,
    independent_draw: bool,
) -> None:
    parts = probes_in_parts(
        task.inputs, readout, passages=passages, seed=seed, independent_draw=independent_draw
    )
    sampler = HostedSampler(endpoint, task.store, sampling.tokens)
    frames = [
        sample_readouts(part, sampler, sampling, wordings=readout.wordings, seed=seed)
        for part in parts
    ]
    print(describe_unparsed(frames), file=sys.stderr)
    write_readouts(
        task.out / "readouts.parquet",
        frames,
        model_id=endpoint.model,
        revision=", ".join(sorted(sampler.answered_by)),
        spec=task.spec,
        spec_hash=task.spec_hash,
        libraries=["openai"],
        device="hosted",
        dtype="unknown",
    )
