"""Estimates of what a job needs, for Slurm requests and `snakemake plan`. No result uses them."""

from dataclasses import dataclass

from probcoupling.data.passages.sources import asserted_share
from probcoupling.experiments.runs import PlannedRun
from probcoupling.experiments.scratch import Scratch
from probcoupling.settings.study import Model, Settings
from probcoupling.synthetic.settings import SIZES

CONCISE_TOKENS, DETAILED_TOKENS = 18, 70
QUESTION_SET_SIZE, QUESTION_TOKENS = 1500, 110
PROMPT_TOKENS = {"relevant": 220, "unrelated": 3 * 115}
"""Per item and wording, after shared prefixes."""

START_SECONDS, LOAD_SECONDS_PER_BILLION = 20, 2
READ_SECONDS = (7.5e-6, 3.2e-6)
"""H100 seconds per token: a constant, and a term per billion parameters."""
STEP_SECONDS = {"lora": (0.0125, 0.0015), "fft": (0.009, 0.022)}
"""Likewise per update, whatever its tokens."""
TOKEN_SECONDS = {"lora": (10e-6, 6.9e-6), "fft": (12e-6, 14e-6)}
SCRATCH_STEP_SECONDS = (9e-4, 0.025)
"""Likewise per step of a cell, with the parameters of all its runs together."""

GPU_BYTES = {"read": 2.2, "lora": 2.2, "fft": 18}
CPU_BYTES = {"read": 5, "lora": 6, "fft": 20}
"""Memory per parameter: bf16 on a GPU, float32 on a CPU, with AdamW's state for `fft`."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    seconds: float = 0
    """On one H100, if the job uses a GPU."""
    gpu_memory_gb: float = 0
    """Over all of its GPUs; 0 for a job that needs none."""
    memory_gb: float = 1
    cpu_memory_gb: float = 0
    """The memory of a GPU job that runs on a CPU instead."""
    disk_gb: float = 0
    checkpoint_gb: float = 0
    """Further disk, while it runs."""
    requests: int = 0

    def then(self, other: "Cost") -> "Cost":
        """Both pieces of work in one job."""
        return Cost(
            seconds=self.seconds + other.seconds - START_SECONDS,
            gpu_memory_gb=max(self.gpu_memory_gb, other.gpu_memory_gb),
            memory_gb=max(self.memory_gb, other.memory_gb),
            cpu_memory_gb=max(self.cpu_memory_gb, other.cpu_memory_gb),
            disk_gb=self.disk_gb + other.disk_gb,
            checkpoint_gb=max(self.checkpoint_gb, other.checkpoint_gb),
        )


def _at(size: float, rate: tuple[float, float]) -> float:
    return rate[0] + size * rate[1]


def _passage_tokens(source: str) -> float:
    if pi := asserted_share(source):
        return pi * CONCISE_TOKENS + (1 - pi) * DETAILED_TOKENS
    return DETAILED_TOKENS if source.endswith("detailed") else CONCISE_TOKENS


def _model_cost(size: float, work: str, seconds: float, disk_gb: float) -> Cost:
    return Cost(
        seconds=START_SECONDS + LOAD_SECONDS_PER_BILLION * size + seconds,
        gpu_memory_gb=GPU_BYTES[work] * size + 2,
        memory_gb=8 + (8 if work == "fft" else 2.5) * size,
        cpu_memory_gb=2 + CPU_BYTES[work] * size,
        disk_gb=disk_gb,
        checkpoint_gb=32 * size if work == "fft" else 8 * disk_gb,
    )


def fetch_cost(model: Model) -> Cost:
    return Cost(disk_gb=2 * model.size)


def readout_cost(settings: Settings, planned: PlannedRun) -> Cost:
    run, readout = planned.run, planned.readout
    items = readout.entities or settings.questions_per_set or QUESTION_SET_SIZE
    prompts = 2 * items * (min(readout.wordings, 2) + 2 * readout.wordings)
    prompts *= 3 if readout.unrelated else 1
    if settings.registry[run.model].endpoint:
        letters = min(readout.wordings, 2) * settings.sampling.samples
        stated = readout.wordings * settings.sampling.confidence_samples
        draws = 1 + (run.method == "icl" and settings.independent_draw)
        per_order = draws * letters + 2 * stated + 3 * readout.unrelated * (letters + stated)
        return Cost(requests=2 * items * per_order)
    tokens: float = readout.wordings * PROMPT_TOKENS["relevant"]
    tokens += readout.wordings * PROMPT_TOKENS["unrelated"] * readout.unrelated
    tokens += 2 * QUESTION_TOKENS * run.on_questions
    if run.method == "icl":
        draws = 1 + settings.independent_draw + readout.completion
        tokens += draws * settings.context_passages * _passage_tokens(run.source)
    if settings.registry[run.model].sampled:
        tokens += prompts / items * settings.sampling.samples * settings.sampling.tokens
    seconds = items * tokens * _at(run.size, READ_SECONDS)
    return _model_cost(run.size, "read", seconds, disk_gb=2 * 120e-9 * prompts)


def training_cost(settings: Settings, planned: PlannedRun) -> Cost:
    run = planned.run
    recipe = settings.lora if run.method == "lora" else settings.fft
    passages = (planned.readout.entities or 0) * settings.corpus.training_passages * recipe.epochs
    seconds = passages / recipe.batch * _at(run.size, STEP_SECONDS[run.method])
    seconds += passages * _passage_tokens(run.source) * _at(run.size, TOKEN_SECONDS[run.method])
    adapter_gb = 0.003 * settings.lora.rank * run.size**0.6
    disk_gb = adapter_gb if run.method == "lora" else 4 * run.size * settings.keep_full_weights
    return _model_cost(run.size, run.method, seconds, disk_gb)


def scratch_cost(scratch: Scratch, size: str, events: int) -> Cost:
    schedule = scratch.schedule
    runs = len(scratch.seeds) * len(schedule.rates)
    width, layers = SIZES[size].width, SIZES[size].layers
    billions = width * (12 * layers * width + 3 * events) / 1e9
    return Cost(
        seconds=START_SECONDS + schedule.steps(events) * _at(runs * billions, SCRATCH_STEP_SECONDS),
        gpu_memory_gb=12,
        memory_gb=16,
        cpu_memory_gb=2,
        disk_gb=2 * 8e-9 * runs * schedule.checkpoints * 3 * events,
    )
