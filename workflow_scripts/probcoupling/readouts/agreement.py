"""Choose how a model is run: a fast engine is used only if it agrees with plain passes.

They are compared on the model itself, on about 130 tokens, and again only after it has changed.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from probcoupling.errors import InputError, model_name, require
from probcoupling.models.causality import require_causal
from probcoupling.models.twin import VOCABULARY, tiny_twin
from probcoupling.models.widening import precision_of
from probcoupling.readouts.logits import Lookup, Passes
from probcoupling.readouts.plain import CachedPasses, WholePasses, inner_model, plain_mode
from probcoupling.readouts.token_tree import Ints
from probcoupling.readouts.tree import CPU_LIMITS, TreePasses, tree_mode

# A tolerance is a share of how much log probabilities differ from one position to the next.
FLOAT32_TOLERANCE = 1e-4
ROUNDED_TOLERANCE = 0.2
"""For 16 bits. Rounding could hide a small fault, so a tiny twin must also agree in float32."""
ROUNDED_TOLERANCE_WITHOUT_TWIN = 0.05


@dataclass(frozen=True)
class ReadoutEngine:
    """A way to run a model."""

    name: str
    mode: Callable[[Any], AbstractContextManager]
    on_trial: Callable[[Any], Passes]
    """Passes that take all of their shortcuts, even on a few tokens."""


TREE = ReadoutEngine("tree", tree_mode, lambda model: TreePasses(model, CPU_LIMITS))
CACHED = ReadoutEngine(
    "plain with cached prefixes", plain_mode, lambda model: CachedPasses(model, 1)
)
WHOLE = ReadoutEngine("plain", plain_mode, WholePasses)


def choose_engine(
    model: Any, example: Ints, engines: Sequence[ReadoutEngine], longest: Callable[[], int]
) -> tuple[ReadoutEngine, list[str]]:
    """The first of `engines` that reads `model` rightly, or `WHOLE`, and why not those before.

    `example` is ordinary text, and `longest` gives the most tokens that the model will get at once.
    A model that cannot be read at all raises `InputError`.
    """
    _require_loaded(model)
    findings, state = _findings.get(model), _state(model)
    if findings is None or findings.state != state:
        findings = _findings[model] = _Findings(state)
    examination = _Examination(model, example)
    if not findings.causal:
        examination.require_causal()
        findings.causal = True
    if window := getattr(model.config.get_text_config(), "keep_window_size", None):
        require(
            longest() <= window,
            f"{model_name(model)} is not a causal language model beyond {window:,} tokens, as the "
            "keys that it keeps then depend on the text's length. Show fewer passages.",
        )
    if reason := _needs_whole_prompts(model, longest):
        return WHOLE, [f"Each prompt is computed whole, because {reason}."]
    reasons: list[str] = []
    for engine in engines:
        if engine not in findings.faults:
            findings.faults[engine] = examination.fault(engine)
        if findings.faults[engine] is None:
            return engine, reasons
        reasons.append(f"'{engine.name}' does not suit this model: {findings.faults[engine]}.")
    return WHOLE, reasons


def _require_loaded(model: Any) -> None:
    require(
        not any(weight.is_meta for weight in model.parameters()),
        f"{model.name_or_path} does not fit the GPUs of this job. Give it more or larger ones.",
    )
    kind = _adapter_that_needs_peft(model)
    require(
        not kind or model is not inner_model(model),
        f"{model.name_or_path} holds an adapter of kind {kind}, which only PEFT's own forward pass "
        "applies. Load it with `PeftModel.from_pretrained`, and pass that model.",
    )


def _adapter_that_needs_peft(model: Any) -> str | None:
    """These kinds add tokens to a prompt, or switch on at certain tokens."""
    for config in getattr(model, "peft_config", {}).values():
        if getattr(config, "alora_invocation_tokens", None):
            return "aLoRA"
        if config.is_prompt_learning or config.peft_type.value == "XLORA":
            return config.peft_type.value
    return None


def _needs_whole_prompts(model: Any, longest: Callable[[], int]) -> str | None:
    """What rules out every shortcut, although a comparison on a short text might not show it."""
    if kind := _adapter_that_needs_peft(model):
        return f"an adapter of kind {kind} needs PEFT's own forward pass"
    if _is_rounded(model) and (addition := _unlike_its_twin(model)):
        return f"in 16 bits no comparison is fine enough to clear {addition}"
    rotary = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    for own in (rotary, *(value for value in rotary.values() if isinstance(value, dict))):
        limit = own.get("original_max_position_embeddings", 0)
        if own.get("rope_type") == "longrope" and longest() > limit:
            return f"the model places all tokens anew once a prompt has more than {limit:,}"
    return None


def _is_rounded(model: Any) -> bool:
    return precision_of(inner_model(model)).itemsize < 4


def _unlike_its_twin(model: Any) -> str | None:
    """What a user added that may mix tokens. LoRA, IA3 and an embedding take each by itself."""
    kinds = {config.peft_type.value for config in getattr(model, "peft_config", {}).values()}
    if others := kinds - {"LORA", "IA3"}:
        return f"an adapter of kind {min(others)}"
    for name, layer in model.named_modules():
        hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]
        own = [
            hook
            for hook in hooks
            if not str(getattr(hook, "__module__", "")).startswith("transformers.")
        ]
        if own and not isinstance(layer, torch.nn.Embedding):
            return f"the hook on {name or 'the model'}"
    return None


@dataclass
class _Findings:
    state: tuple
    causal: bool = False
    faults: dict[ReadoutEngine, str | None] = field(default_factory=dict)


_findings: WeakKeyDictionary[Any, _Findings] = WeakKeyDictionary()


def _state(model: Any) -> tuple:
    """Changes with the model's configuration, layers, hooks, adapters and weights."""
    layers = [
        (id(layer), *layer._forward_pre_hooks, *layer._forward_hooks, vars(layer).get("forward"))
        for layer in model.modules()
    ]
    weights = [
        (weight.data_ptr(), weight.dtype, weight.is_inference() or weight._version)
        for weight in model.parameters()
    ]
    adapter = str(getattr(model, "active_adapter", None)) if model is not inner_model(model) else ""
    return repr(vars(model.config)), hash(tuple(layers)), hash(tuple(weights)), adapter


class _Examination:
    """Trials on the model itself and, if it computes in 16 bits, on its tiny twin in float32."""

    def __init__(self, model: Any, example: Ints) -> None:
        self._model, self._example = model, example

    @cached_property
    def _trials(self) -> list["_Trial"]:
        model, example = self._model, self._example
        if not _is_rounded(model):
            return [_Trial(model, example, FLOAT32_TOLERANCE)]
        try:
            twin = _Trial(
                tiny_twin(model.config), 3 + example % (VOCABULARY - 3), FLOAT32_TOLERANCE
            )
        except InputError:
            return [_Trial(model, example, ROUNDED_TOLERANCE_WITHOUT_TWIN)]
        return [twin, _Trial(model, example, ROUNDED_TOLERANCE)]

    def require_causal(self) -> None:
        for trial in self._trials:
            require_causal(self._model, trial.in_stem, trial.tolerance)

    def fault(self, engine: ReadoutEngine) -> str | None:
        return next(filter(None, (trial.fault(engine) for trial in self._trials)), None)


class _Trial:
    """Four short prompts that branch off each other, and what plain passes predict for them."""

    def __init__(self, model: Any, example: Ints, tolerance: float) -> None:
        self._model, self._watched = model, np.unique(example)
        stem, a, b, c, d = np.split(np.resize(example, 48), [10, 22, 34, 43])
        prompts = [np.concatenate([stem, *end]) for end in ([a], [b], [c], [a[:6], d])]
        self._lookups = [Lookup(tokens, range(len(tokens) - 3, len(tokens))) for tokens in prompts]
        with_stem = [Lookup(one.tokens, [7, 8, 9, *one.positions]) for one in self._lookups]
        try:
            with plain_mode(model):
                plain = np.stack(WholePasses(model).predict(with_stem, self._watched))
        except (InputError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # a model that needs more than text may object in any way
            raise InputError(
                f"{model_name(model)} cannot be read: its own forward pass fails on plain text, "
                f"with {_first_line(error)}. Choose another model."
            ) from error
        self.in_stem, self._at_ends, self.tolerance = plain[:, :3, :-1], plain[:, 3:], tolerance
        self._allowed = tolerance * _distance(plain[:, 1:], plain[:, :-1])

    def fault(self, engine: ReadoutEngine) -> str | None:
        """The last prompt comes in a call of its own, as confidences do after letters."""
        try:
            with engine.mode(self._model):
                passes = engine.on_trial(self._model)
                found = passes.predict(self._lookups[:-1], self._watched)
                found += passes.predict(self._lookups[-1:], self._watched)
        except torch.OutOfMemoryError:
            raise
        except NotImplementedError as error:
            return _first_line(error)
        except Exception as error:  # a model that does not expect the shortcut may fail in any way
            return f"it fails with {type(error).__name__}: {_first_line(error)}"
        distance = _distance(np.stack(found), self._at_ends)
        if distance <= self._allowed:
            return None
        return f"its log probabilities differ from those of plain passes by {distance:.2g}"


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    """The root mean square difference on the watched tokens, some of which may be ruled out."""
    return float(np.sqrt(np.mean((one.clip(-99) - other.clip(-99))[..., :-1] ** 2)))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
