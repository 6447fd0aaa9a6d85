"""Every setting. The defaults are the paper's size and recipes, and stages define the sections."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from probcoupling.analysis.settings import Analysis
from probcoupling.data.entities.names import NameCheck
from probcoupling.data.entities.targets import LEVELS, MixtureQ, checked_levels
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.questions.public_sets import NAMES
from probcoupling.data.questions.source import QuestionSource, as_block
from probcoupling.endpoint.secrets import conceal
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.experiments.registry import Experiments
from probcoupling.experiments.scratch import Scratch
from probcoupling.models.hardware import Device, Precision
from probcoupling.readouts.settings import Sampling
from probcoupling.settings.base import Entities, Location, Section, Seed, Several, Slug, Wordings
from probcoupling.settings.cluster import Cluster
from probcoupling.settings.explain import checked
from probcoupling.settings.sweeps import flattened, possible
from probcoupling.training.recipe import Full, Lora

Server = Annotated[Endpoint, AfterValidator(conceal)]
"""An endpoint whose secrets have been moved to the environment."""
QuestionSet = Literal[(*NAMES, "example")]  # type: ignore[valid-type]

PAPER_MODELS = [
    *("gemma-2-2b", "gemma-2-2b-it", "gemma-2-9b", "gemma-2-9b-it"),
    *("olmo-2-1b", "olmo-2-1b-instruct", "olmo-2-7b", "olmo-2-7b-instruct"),
    *("qwen2.5-0.5b", "qwen2.5-0.5b-instruct", "qwen2.5-7b", "qwen2.5-7b-instruct"),
    *("qwen3-0.6b-base", "qwen3-0.6b", "qwen3-4b-base", "qwen3-4b", "qwen3-8b-base", "qwen3-8b"),
    *("qwen3-14b-base", "qwen3-14b", "qwen3-32b"),
]


class Model(Section):
    """One entry of the registry: a model with weights (`id`), or a hosted one (`endpoint`)."""

    id: Location | None = None
    """A hub id or a folder."""
    revision: str = "main"
    tokenizer: Location | None = None
    """A hub id or a folder, for a model that comes without a tokenizer."""
    size: float = Field(default=0, ge=0, le=10_000)
    """Billions of parameters. Sets a job's GPUs, memory and time, and the order in figures."""
    chat: bool = True
    adapter: bool = False
    """Whether it is a PEFT adapter, which is fine-tuned in float32 and so needs more memory."""
    sampled: bool = False
    """Sample replies instead of reading probabilities. Hosted models always do."""
    endpoint: Server | None = None

    @model_validator(mode="after")
    def _check(self) -> "Model":
        require(bool(self.id) != bool(self.endpoint), "give either `id` or `endpoint`")
        return self

    @property
    def trainable(self) -> bool:
        return not (self.sampled or self.endpoint)


class OwnFigure(Section):
    """A figure that the user draws from one of the study's tables."""

    file: Location
    """A Python file with a function `draw(table)`. Its docstring is the caption."""
    table: str


class Site(Section):
    """Settings that `config.yaml` may set for all studies at once."""

    study: str = "quick"
    store: Location = "store"
    device: Device = "auto"
    precision: Precision = "auto"
    cluster: Cluster = Cluster()
    registry: dict[Slug, Model] = {}
    endpoint: Server = Endpoint()
    """The server of the LLM generator."""
    question_folder: Location | None = None
    """The original files of the question sets, in place of a download."""
    figures: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], OwnFigure] = {}


class Settings(Site):
    models: Several[str] = PAPER_MODELS
    """Names in the registry, hub ids, or folders of models or PEFT adapters."""
    tokenizer: Location | None = None
    """For the models that are named by a hub id or a folder."""
    datasets: Several[Location] = ["occupation", "country"]
    """Built-in names, or paths to dataset files or to tables of entities and passages."""
    entities: Entities = 500
    levels: Annotated[Several[float], AfterValidator(checked_levels)] = list(LEVELS)
    """The target probabilities, which entities get in equal numbers."""
    mixture_q: MixtureQ = MixtureQ()
    seeds: Several[Seed] | None = Field(default=None, min_length=1)
    """None is the paper's choice: three seeds for framing, and one elsewhere."""
    prompts: Location | None = None
    """The study's own readout prompts and confidence scale."""
    wordings: Wordings | None = None
    """None is all of them."""
    experiments: Experiments = Experiments()
    scratch: Scratch = Scratch()

    generator: Literal["template", "llm"] = "template"
    corpus: Corpus = Corpus()
    generation: Generation = Generation()
    names: NameCheck = NameCheck()
    frozen_corpus: Location | None = None
    """A copy of an earlier run's `data` folder, used in place of a generator."""
    question_sets: Several[QuestionSet] = list(NAMES)
    questions_per_set: Entities | None = None
    questions: Several[Annotated[QuestionSource, BeforeValidator(as_block)]] = []
    """The user's own questions: files or hub datasets."""

    lora: Lora = Lora()
    fft: Full = Full()
    fft_size_limit: float = Field(default=14, gt=0)
    """Models of this many billion parameters or more get no full fine-tuning."""
    keep_full_weights: bool = False
    read_every_epoch: bool = False
    context_passages: int = Field(default=10, ge=1, le=1000)
    independent_draw: bool = False
    completion: bool = True
    sampling: Sampling = Sampling()
    analysis: Analysis = Analysis()
    both_rules: bool = True
    """Also write tables and figures under the paper's confidence rule, which is not our default."""
    vary: Annotated[dict[str, list[Any]], BeforeValidator(flattened), AfterValidator(possible)] = {}

    study_file: str = ""
    """The path of the user's own study file, which the loader fills in. Empty if built in."""
    as_written: dict[str, dict[str, Any]] = {}
    """The sections that `vary` reaches into, before defaults were filled in, as one default can
    follow another key: `lora.alpha` follows `lora.rank`."""

    @model_validator(mode="before")
    @classmethod
    def _keep_as_written(cls, data: Any) -> Any:
        vary = flattened(data.get("vary")) if isinstance(data, Mapping) else None
        if not isinstance(vary, Mapping):
            return data
        sections = {str(name).partition(".")[0] for name in vary if "." in str(name)}
        written = {name: data[name] for name in sections if isinstance(data.get(name), Mapping)}
        return {"as_written": written, **data}

    def with_values(self, values: Mapping[str, Any]) -> "Settings":
        """These settings, with one value for each of some varied ones."""
        written: dict[str, Any] = {}
        for name, value in values.items():
            section, _, key = name.partition(".")
            before = written.get(section) or self.as_written.get(section, {})
            written[section] = before | {key: value} if key else value
        new = checked(Settings, written, lambda _: "`vary`")
        return self.model_copy(update={name: getattr(new, name) for name in written})
