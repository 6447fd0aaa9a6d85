"""The time that a command has left: its jobs' planned times, corrected by their real pace."""

from collections.abc import Mapping
from dataclasses import dataclass

from probcoupling.workflow.job import Job
from probcoupling.workflow.machines import Allocation, Machine, planned_seconds
from probcoupling.workflow.notes import Note

START_SECONDS, MODEL_START_SECONDS = 2, 10
"""For imports. A follower on a CPU is spared nearly all of them."""
REQUEST_SECONDS = 0.1
CPU_BFLOAT16_GAIN = 4
"""A first guess: such a core reaches about five times the rate that the plan counts on."""
TRUST_SECONDS = 30
"""The plan weighs as much as this much measured work, so that a short job moves the pace little."""
OVERRUN = 0.1
"""A job that is late, and shows no progress, is taken to need this share of its time again."""
PRETRAINED = ("read", "lora", "fft")


@dataclass(frozen=True, kw_only=True)
class Planned:
    seconds: float
    kind: str
    """Jobs of one kind are taken to miss their plan by the same factor."""
    share: float | None
    """The part of this machine that it takes. None on a cluster."""


def plan_job(
    job: Job, given: Allocation, machine: Machine | None, slowdown: float, follows: bool
) -> Planned:
    """`given` is what the job gets, or its leader if it `follows` one."""
    cost = job.cost
    seconds = planned_seconds(cost, given, slowdown, not machine or machine.bfloat16)
    in_bfloat16 = machine and machine.bfloat16 and cost.work in PRETRAINED and not cost.float32
    if in_bfloat16 and not given.gpus:
        seconds /= CPU_BFLOAT16_GAIN
    seconds += MODEL_START_SECONDS if cost.work and not follows else START_SECONDS
    share = None
    if machine:
        share = max(given.threads / machine.cores, given.gpus / max(1, len(machine.gpus)))
    return Planned(
        seconds=seconds + REQUEST_SECONDS * cost.requests,
        kind=cost.work or ("requests" if cost.requests else "fetch" if job.model else "other"),
        share=share,
    )


def seconds_left(
    plans: Mapping[str, Planned], notes: Mapping[str, Note], now: float
) -> float | None:
    """For jobs by first output, with the notes of those that run or are done.

    None while all jobs wait in a cluster's queue.
    """
    pace = _paces(plans, notes, now)
    left: dict[str, float] = {}
    for output, plan in plans.items():
        expected, note = plan.seconds * pace[plan.kind], notes.get(output)
        if note is None:
            left[output] = expected
        elif not note.published:
            late = OVERRUN * (now - note.started)
            shown = note.due is not None and note.due > now
            left[output] = (
                note.due - now if note.due and shown else max(note.started + expected - now, late)
            )
    running = len(left.keys() & notes.keys())
    if left and not running and all(plan.share is None for plan in plans.values()):
        return None
    # A cluster is taken to go on running as many jobs at once as it does now.
    busy = sum(seconds * (plans[output].share or 1 / running) for output, seconds in left.items())
    return max([busy, *left.values()])


def _paces(plans: Mapping[str, Planned], notes: Mapping[str, Note], now: float) -> dict[str, float]:
    """Real seconds for each planned one, by kind. A result from the store says nothing of them."""
    real = dict.fromkeys((plan.kind for plan in plans.values()), 0.0)
    planned = dict(real)
    for output, plan in plans.items():
        if (note := notes.get(output)) and note.computes:
            took = (note.published or max(note.due or now, now)) - note.started
            if note.published or note.due or took > plan.seconds:
                real[plan.kind] += took
                planned[plan.kind] += plan.seconds

    def pace(kinds: tuple[str, ...], guess: float) -> float:
        took, meant = (sum(times.get(kind, 0) for kind in kinds) for times in (real, planned))
        return (took + TRUST_SECONDS * guess) / (meant + TRUST_SECONDS)

    # A machine that reads a model slowly will also train it slowly.
    models = pace(PRETRAINED, 1)
    return {kind: pace((kind,), models if kind in PRETRAINED else 1) for kind in real}
