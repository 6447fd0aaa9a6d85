"""Estimates of what a job needs, for Slurm requests and `snakemake plan`. No result uses them."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from probcoupling.data.passages.sources import asserted_share
from probcoupling.experiments.runs import PlannedRun
from probcoupling.experiments.scratch import Scratch
from probcoupling.readouts.settings import Readout
from probcoupling.settings.study import Model
from probcoupling.synthetic.settings import SIZES

CONCISE_TOKENS, DETAILED_TOKENS = 18, 70
QUESTION_TOKENS = 110
PROMPT_TOKENS = {"relevant": 220, "unrelated": 3 * 115}
"""Per item and wording, after shared prefixes."""
ANSWER_TOKENS = 1.2
"""What each answer of a scale adds to a confidence prompt."""

NUDGE_TOKENS = {"letters": 60, "confidences": 220}
"""Per item: the question with its options in both orders, and each wording of the request."""
NUDGE_SECONDS = 0.3
"""To start the five passes of one item on a GPU. This is a guess, as it has not been measured."""

START_SECONDS, LOAD_SECONDS_PER_BILLION = 20, 2
READ_SECONDS = (7.5e-6, 3.2e-6)
"""H100 seconds per token: a constant, and a term per billion parameters."""
STEP_SECONDS = {"lora": (0.0125, 0.0015), "fft": (0.009, 0.022)}
"""Likewise per update, whatever its tokens."""
TOKEN_SECONDS = {"lora": (10e-6, 6.9e-6), "fft": (12e-6, 14e-6)}
SCRATCH_STEP_SECONDS = (9e-4, 0.025)
"""Likewise per step of a from-scratch job, with the parameters of all its runs together."""

CORE_FLOPS = 80e9
"""What one AVX2 core reaches in float32. CPUs with bfloat16 are faster."""
FLOPS = {"read": 2, "lora": 4, "fft": 6}
"""For each token and parameter."""
SCRATCH_CORE_SECONDS = (0.019, 21)
"""One core's seconds per step of one from-scratch run: a constant, and a term per billion."""

Work = Literal["scratch", "read", "lora", "fft"]
"""What a job does with a model, in the order of the memory that it takes."""
FULL_TRAINING_BYTES = 18
"""For each parameter: a float32 weight, its gradient, AdamW's two moments and a 16-bit copy."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    seconds: float = 0
    """On one H100 in bfloat16 if the job runs a model, and otherwise on one core."""
    memory_gb: float = 1
    """The memory that it needs besides a model."""
    disk_gb: float = 0
    checkpoint_gb: float = 0
    """Further disk, while it runs."""
    requests: int = 0
    """To a server."""

    work: Work | None = None
    """None for a job that runs no model, and so never gets a GPU."""
    billions: float = 0
    """The model's parameters."""
    float32: bool = False
    """Whether its weights are float32 whatever the precision."""
    step_tokens: float = 0
    """The tokens whose states wait for their gradients: those of a training step or of a nudge."""
    core_seconds: float = 0
    """On one core, if the model runs on a CPU."""

    def then(self, other: "Cost") -> "Cost":
        """Both pieces of work on one model, in one job."""
        return replace(
            max(self, other, key=lambda cost: get_args(Work).index(cost.work)),
            seconds=self.seconds + other.seconds - START_SECONDS,
            core_seconds=self.core_seconds + other.core_seconds,
            disk_gb=self.disk_gb + other.disk_gb,
            checkpoint_gb=max(self.checkpoint_gb, other.checkpoint_gb),
        )

    def _bytes(self, bfloat16: bool) -> int:
        return 2 if bfloat16 and not self.float32 else 4

    def weights_gb(self, bfloat16: bool) -> float:
        """In float32 a 16-bit checkpoint may stay 16-bit, but the plan cannot know its format."""
        trains_all = self.work in ("fft", "scratch")
        return self.billions * (FULL_TRAINING_BYTES if trains_all else self._bytes(bfloat16))

    def gpu_gb(self, gpus: int, bfloat16: bool) -> float:
        """The memory that each GPU needs, if the model is spread over `gpus` of them."""
        if self.work == "scratch":
            return 12
        weights = self.weights_gb(bfloat16) * (1 if self.work == "fft" else 1.1)
        weights += self._activations_gb(bfloat16) if self.work == "read" else 0
        # Each of several GPUs also holds the embeddings and two layers whole, and in full
        # fine-tuning their gradients. This many billions is a fit to the paper's models.
        whole = 0.6 * self.billions**0.5 if gpus > 1 else 0
        return 2 + weights / gpus + whole * (8 if self.work == "fft" else self._bytes(bfloat16))

    def host_gb(self, gpus: int, bfloat16: bool) -> float:
        """The main memory beside `gpus` GPUs, with a process for each.

        The first process loads the whole model. Full fine-tuning then holds it twice in float32:
        the best epoch's weights, and those being saved.
        """
        per_billion = 8 if self.work == "fft" else self._bytes(bfloat16) + 0.5
        return self.memory_gb + 3 * (gpus + 1) + per_billion * self.billions

    def cpu_gb(self, bfloat16: bool) -> float:
        """The main memory without a GPU."""
        return self.memory_gb + self.weights_gb(bfloat16) + self._activations_gb(bfloat16)

    def _activations_gb(self, bfloat16: bool) -> float:
        return 1.5e-3 * self._bytes(bfloat16) * self.billions**0.6 * self.step_tokens


def _at(size: float, rate: tuple[float, float]) -> float:
    return rate[0] + size * rate[1]


def _passage_tokens(source: str) -> float:
    if pi := asserted_share(source):
        return pi * CONCISE_TOKENS + (1 - pi) * DETAILED_TOKENS
    return DETAILED_TOKENS if source.endswith("detailed") else CONCISE_TOKENS


def _items(planned: PlannedRun, readout: Readout) -> int:
    return min(readout.entities or planned.dataset.size, planned.dataset.size)


def _model_cost(size: float, work: Work, seconds: float, tokens: float, disk_gb: float) -> Cost:
    return Cost(
        seconds=START_SECONDS + LOAD_SECONDS_PER_BILLION * size + seconds,
        memory_gb=2,
        disk_gb=disk_gb,
        checkpoint_gb=32 * size if work == "fft" else 8 * disk_gb,
        work=work,
        billions=size,
        core_seconds=tokens * FLOPS[work] * size * 1e9 / CORE_FLOPS,
    )


def fetch_cost(model: Model) -> Cost:
    return Cost(disk_gb=2 * model.size)


def readout_cost(planned: PlannedRun) -> Cost:
    run, readout, settings = planned.run, planned.readout, planned.settings
    items = _items(planned, readout)
    prompts = 2 * items * (readout.questions + 2 * readout.requests)
    prompts *= 3 if readout.unrelated else 1
    if settings.registry[run.model].endpoint:
        letters = readout.questions * settings.sampling.samples
        stated = readout.requests * settings.sampling.confidence_samples
        draws = 1 + (run.method == "icl" and settings.independent_draw)
        per_order = draws * letters + 2 * stated + 3 * readout.unrelated * (letters + stated)
        return Cost(requests=2 * items * per_order)
    tokens: float = readout.wordings * PROMPT_TOKENS["relevant"]
    tokens += readout.wordings * PROMPT_TOKENS["unrelated"] * readout.unrelated
    answers = sum(len(answer.spellings) for answer in readout.texts.scale)
    tokens += (4 + 6 * readout.unrelated) * readout.requests * ANSWER_TOKENS * answers
    tokens += 2 * QUESTION_TOKENS * run.on_questions
    if run.method == "icl":
        draws = 1 + settings.independent_draw + readout.completion
        tokens += draws * settings.context_passages * _passage_tokens(run.source)
    if settings.registry[run.model].sampled:
        tokens += prompts / items * settings.sampling.samples * settings.sampling.tokens
    seconds = items * tokens * _at(run.size, READ_SECONDS)
    return _model_cost(run.size, "read", seconds, items * tokens, disk_gb=2 * 120e-9 * prompts)


def nudge_cost(planned: PlannedRun, nudge: Readout) -> Cost:
    """A backward pass costs as much as a forward one. The letter prompts get two, the rest one."""
    run, settings = planned.run, planned.settings
    items = _items(planned, nudge)
    letters: float = NUDGE_TOKENS["letters"] + QUESTION_TOKENS * run.on_questions
    if run.method == "icl":
        letters += settings.context_passages * _passage_tokens(run.source)
    answers = sum(len(answer.spellings) for answer in nudge.texts.scale)
    confidences = nudge.requests * (NUDGE_TOKENS["confidences"] + 4 * ANSWER_TOKENS * answers)
    tokens = items * (3 * letters + 2 * confidences)
    seconds = items * NUDGE_SECONDS + tokens * _at(run.size, READ_SECONDS)
    cost = _model_cost(run.size, "read", seconds, tokens, disk_gb=2 * 3e-6 * items)
    return replace(cost, step_tokens=letters + confidences)


def training_cost(planned: PlannedRun, *, kept: bool) -> Cost:
    run, settings = planned.run, planned.settings
    work: Work = "lora" if run.method == "lora" else "fft"
    recipe = settings.lora if work == "lora" else settings.fft
    passages = _items(planned, planned.readout) * settings.corpus.training_passages * recipe.epochs
    length = _passage_tokens(run.source)
    seconds = passages / recipe.batch * _at(run.size, STEP_SECONDS[work])
    seconds += passages * length * _at(run.size, TOKEN_SECONDS[work])
    adapter_gb = 0.003 * settings.lora.rank * run.size**0.6
    copies = kept + recipe.epochs * settings.read_every_epoch
    disk_gb = copies * (adapter_gb if work == "lora" else 4 * run.size)
    cost = _model_cost(run.size, work, seconds, passages * length, disk_gb)
    return replace(cost, step_tokens=recipe.batch * length)


def scratch_cost(scratch: Scratch, size: str, events: int) -> Cost:
    schedule = scratch.schedule
    runs, steps = len(scratch.seeds) * len(schedule.rates), schedule.steps(events)
    width, layers = SIZES[size].width, SIZES[size].layers
    billions = width * (12 * layers * width + 3 * events) / 1e9
    return Cost(
        seconds=START_SECONDS + steps * _at(runs * billions, SCRATCH_STEP_SECONDS),
        memory_gb=2,
        disk_gb=2 * 8e-9 * runs * schedule.checkpoints * 3 * events,
        work="scratch",
        billions=runs * billions,
        core_seconds=runs * steps * _at(billions, SCRATCH_CORE_SECONDS),
    )
