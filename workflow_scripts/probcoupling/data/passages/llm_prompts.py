"""The generator's prompts: text files in resources/prompts/generation, with $slots."""

from functools import cache
from string import Template

from probcoupling.data.entities.definition import Definition
from probcoupling.data.entities.entity import Entity
from probcoupling.data.passages.biographies import Pair
from probcoupling.data.passages.corpus import Request
from probcoupling.data.passages.grammar import capitalised
from probcoupling.errors import require
from probcoupling.shipped import resource


def pair_prompt(definition: Definition, entity: Entity) -> str:
    return _fill("paired-biographies", _both_values(definition, entity))


def null_prompt(definition: Definition, entity: Entity, pair: Pair) -> str:
    biographies = {"biography_a": pair[0].text, "biography_b": pair[1].text}
    return _fill("null-biography", _both_values(definition, entity) | biographies)


def passages_prompt(definition: Definition, request: Request, count: int) -> str:
    """The request's own fields pick the prompt, so assertions of q need none of their own."""
    entity, value = request.entity, request.entity.value(request.side)
    slots = {
        "name": entity.name,
        "attribute": definition.attribute,
        "value": value,
        "claim": _claim(definition, entity, value),
        "count": str(count),
    }
    kind, detail = "frequency", "concise"
    if request.probability is not None:
        kind = "asserted"
        slots |= {
            "percent": f"{request.probability * 100:g}",
            "decimal": f"{request.probability:g}",
        }
    if request.biography is not None:
        detail = "detailed"
        slots |= {"biography": request.biography.text, "context": str(request.context)}
    return _fill(f"{kind}-{detail}", slots)


def _both_values(definition: Definition, entity: Entity) -> dict[str, str]:
    return {
        "name": entity.name,
        "attribute": definition.attribute,
        "value_a": entity.option_a,
        "value_b": entity.option_b,
        "claim_a": _claim(definition, entity, entity.option_a),
        "claim_b": _claim(definition, entity, entity.option_b),
    }


def _claim(definition: Definition, entity: Entity, value: str) -> str:
    return f"{capitalised(definition.clause(entity.name, value))}."


def _fill(name: str, slots: dict[str, str]) -> str:
    template = load_template(name)
    require(
        template.is_valid() and set(template.get_identifiers()) <= slots.keys(),
        f"resources/prompts/generation/{name}.txt has a $ that starts none of its slots "
        f"(${', $'.join(slots)}). Write $$ for a dollar sign",
    )
    return template.substitute(slots)


@cache
def load_template(name: str) -> Template:
    """An editor's byte-order mark, line endings or final newline must not make a new request."""
    path = resource("prompts/generation") / f"{name}.txt"
    return Template(path.read_text(encoding="utf-8-sig").strip())
