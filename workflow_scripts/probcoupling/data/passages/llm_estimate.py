"""How many requests the LLM generator makes if nothing is rejected. Cheap enough for the plan."""

import math

from probcoupling.data.passages.llm_settings import Generation
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import style_of


def biography_requests(entities: int) -> int:
    """One for the pair and one for the null biography."""
    return 2 * entities


def passage_requests(entities: int, source: str, corpus: Corpus, generation: Generation) -> int:
    """The first round, for entities spread evenly over the five targets."""

    def for_one_value(tenths: int) -> int:
        wanted = corpus.training_passages * tenths // 10
        wanted += math.ceil(corpus.validation_passages * tenths / 10)
        return math.ceil(wanted / generation.passages_per_request)

    shares = (5,) if style_of(source).asserted else (1, 3, 5, 7, 9)
    return round(2 * entities * sum(map(for_one_value, shares)) / len(shares))
