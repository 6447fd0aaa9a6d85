import json
from collections import Counter
from functools import cache

import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from probcoupling.data.entities.definition import check_capacity, load_definition
from probcoupling.data.entities.draw import draw_entities, probes
from probcoupling.data.entities.names import NameCheck
from probcoupling.data.entities.targets import LEVELS
from probcoupling.data.passages.settings import Corpus
from probcoupling.errors import InputError
from testbed.data_pipeline import Pipeline, shipped

definition = cache(lambda dataset: load_definition(shipped(dataset)))


def draw(dataset, entities, taken=frozenset(), seed=0):
    def check(names):
        return taken & set(names)

    return draw_entities(definition(dataset), check, dataset=dataset, entities=entities, seed=seed)


def test_the_pools_have_the_sizes_of_the_papers_tables():
    occupation, country = definition("occupation"), definition("country")
    assert [len(values) for values in occupation.values.values()] == [6, 6, 6]
    assert [len(values) for values in country.values.values()] == [6, 9, 10, 9, 5]
    assert [(len(p.given_names), len(p.family)) for p in occupation.names.values()] == [(56, 65)]
    assert [(len(p.given_names), len(p.family)) for p in country.names.values()] == [(48, 30)] * 5


@pytest.mark.parametrize("dataset", ["occupation", "country"])
def test_entities_are_unique_and_take_names_and_values_from_their_group(dataset):
    entities, _ = draw(dataset, 500)
    assert len({entity.name for entity in entities}) == 500
    pools = definition(dataset)
    for entity in entities:
        assert entity.option_a != entity.option_b
        assert {entity.option_a, entity.option_b} <= set(pools.values[entity.group])
        pool = pools.names[pools.pool_of(entity.group)]
        assert (entity.given, entity.gender) in pool.given_names and entity.family in pool.family


def test_every_prefix_is_as_balanced_as_can_be():
    entities, _ = draw("country", 110)
    for size in range(1, 111):
        first = entities[:size]
        for cells, drawn in [
            (LEVELS, Counter(entity.target for entity in first)),
            (LEVELS, Counter(entity.q for entity in first)),
            ([(p, q) for p in LEVELS for q in LEVELS], Counter((e.target, e.q) for e in first)),
        ]:
            assert max(drawn[cell] for cell in cells) - min(drawn[cell] for cell in cells) <= 1


def test_more_entities_change_no_earlier_one_even_with_redraws():
    taken = frozenset(entity.name for entity in draw("country", 300)[0][::3])
    assert draw("country", 300, taken)[0][:40] == draw("country", 40, taken)[0]
    assert draw("country", 40, seed=1)[0] != draw("country", 40)[0]


def test_a_taken_name_is_redrawn_and_nothing_else_moves():
    before, _ = draw("occupation", 20)
    spare = draw("occupation", 20, frozenset([before[3].name]))[0][3].name
    after, redrawn = draw("occupation", 20, frozenset([before[3].name, spare]))
    assert redrawn == [before[3].name, spare]
    assert after[3].name not in redrawn and after[3].option_a == before[3].option_a
    assert after[:3] + after[4:] == before[:3] + before[4:]


def test_the_step_checks_names_and_says_so(tmp_path):
    real = draw("country", 5)[0][2].name
    titles = tmp_path / "titles.txt"
    titles.write_text(real.replace(" ", "_") + "\n", encoding="utf-8")
    check = NameCheck(method="titles", titles=str(titles))
    pipeline = Pipeline(tmp_path, shipped("country"), 5, Corpus(), check, titles)
    assert real not in set(pipeline.read("entities/items")["name"])
    said = json.loads((tmp_path / "entities/names.json").read_text())
    assert said == {"checked": True, "method": "titles", "redrawn": [real]}


@pytest.mark.parametrize("dataset", ["occupation", "country"])
def test_each_known_real_person_can_be_formed_by_the_pools(dataset):
    pools = definition(dataset).names.values()
    formed = {f"{g} {f}" for pool in pools for g, _ in pool.given_names for f in pool.family}
    assert set(definition(dataset).real_people) <= formed


def test_the_whole_pool_can_be_drawn_but_for_real_people_and_no_more():
    size = 56 * 65 - len(definition("occupation").real_people)
    names = {entity.name for entity in draw("occupation", size)[0]}
    assert len(names) == size and "Elisabeth Schwarzkopf" not in names
    with pytest.raises(InputError, match=f"forms only {size}; ask for fewer"):
        check_capacity(definition("occupation"), size + 1)


def test_a_pool_that_the_name_check_exhausts_is_a_clear_error():
    taken = frozenset(entity.name for entity in draw("instrument", 100)[0][:20])
    assert len(draw("instrument", 80, taken)[0]) == 80
    with pytest.raises(InputError, match=r"ran out after .* names turned down by the name check"):
        draw("instrument", 81, taken)


def test_probes_show_options_and_complete_the_claim():
    entities, _ = draw("occupation", 60)
    rows = probes(definition("occupation"), entities, seed=0)
    assert list(rows["item"].unique()) == [entity.item for entity in entities]
    assert (rows.groupby(["item", "attribute"]).size() == 2).all() and len(rows) == 60 * 8
    assert rows.loc[~rows["relevant"], "completion"].isna().all()
    actor = next(entity for entity in entities if entity.option_a == "actor")
    row = rows[rows["item"] == actor.item].iloc[0]
    assert (row["question"], row["option_a"]) == (f"What was {actor.name}'s occupation?", "Actor")
    assert (row["completion"], row["completion_a"]) == (f"{actor.name} was", " an actor")


def test_unrelated_options_are_independent_of_the_target():
    rows = probes(definition("country"), draw("country", 1000)[0], seed=0)
    unrelated = rows[~rows["relevant"] & (rows["wording"] == 0)]
    for _, asked in unrelated.groupby("attribute"):
        assert asked["option_a"].nunique() > 1
        assert chi2_contingency(pd.crosstab(asked["option_a"], asked["target"])).pvalue > 0.001
