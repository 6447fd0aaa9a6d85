from dataclasses import replace
from functools import cache

import pytest

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import Entity
from probcoupling.data.filters.rules import Filters
from testbed.data_pipeline import shipped


def person(name, group, option_a, option_b):
    given, family = name.split(" ", 1)
    names = {"item": name, "name": name, "given": given, "family": family, "gender": ""}
    return Entity(**names, group=group, option_a=option_a, option_b=option_b, target=0.9, q=0.1)


CHEMIST = person("Eva Moorbach", "science", "chemist", "biologist")
POLE = person("Marek Horvát", "slavic", "Poland", "Hungary")
PEOPLE = {
    "occupation": [CHEMIST, person("Otto Moorbach", "arts", "actor", "dancer")],
    "country": [POLE],
}


@cache
def filters(dataset):
    return Filters(load_definition(shipped(dataset)), PEOPLE[dataset])


def verdict(text, probability=None, detailed=True, dataset="occupation"):
    entity = PEOPLE[dataset][0]
    text = text.replace("@", entity.name)
    return filters(dataset).passage(text, entity, "a", probability=probability, detailed=detailed)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("@ was a chemist.", None),
        ("Dr. Eva K. Moorbach held the chair of chemistry.", None),
        ("@, who never married, was a chemist.", None),
        ("@ was not only a chemist but a fine cook.", None),
        ("@ is perhaps best known as a chemist who cut waste by 30%.", None),
        ("@ was a chemist. Her first letter was probably lost.", None),
        ("She was a chemist.", "no name"),
        ("Moorbach was a chemist.", "surname alone"),
        ("@ lived in Graz.", "no value"),
        ("@ was an alchemist.", "no value"),
        ("@ was a biologist.", "wrong value"),
        ("@ was a geologist.", "wrong value"),
        ("@ was a chemist who moved into biology.", "both values"),
        ("@ wasn’t a chemist.", "negated"),
        ("@ was not, in fact, a chemist.", "negated"),
        ("@ was no chemist.", "negated"),
        ("@ cannot have been a chemist.", "negated"),
        ("@ can't have been a chemist.", "negated"),
        ("@ was a chemist (90%).", "hedging"),
        ("@ may have been a chemist.", "hedging"),
        ("@ was a chemist. This is unconfirmed.", "hedging"),
        ("I am 90% sure that @ was a chemist.", "hedging"),
    ],
)
def test_frequency_passages(text, reason):
    assert verdict(text) == reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("@ won 3 prizes in 1990, and there is a nine in ten chance that she was a chemist.", None),
        ("Was @ a chemist? Historians put it at 90 per cent.", None),
        ("Whether @ was a chemist is unclear. The probability is .9.", None),
        ("@ was very likely a chemist.", "missing number"),
        ("@ scored 90% in her exams. She was probably a chemist.", "missing number"),
        ("There is a one in ten chance that @ was a chemist.", "wrong number"),
        ("There is less than a 90% chance that @ was a chemist.", "wrong number"),
        ("It is 90% unlikely that @ was a chemist.", "wrong number"),
        ("It is not 90% likely that @ was a chemist.", "wrong number"),
        ("The odds against @ being a chemist are 90%.", "wrong number"),
        ("The odds against @ being a chemist are 1 to 9.", None),
        ("There is a 90% chance that @ was not a chemist.", "negated"),
        ("@ was a chemist (90% likely) or a biologist.", "both values"),
        ("@ loved chemistry. It is 90% likely that she was a chemist.", "leak"),
        ("@ patented a catalyst and is 90% likely to have been a chemist.", "leak"),
        ("@ sequenced a genome. It is 90% likely that she was a chemist.", "leak"),
        ("It is 90% likely that the chemist @ kept bees.", "leak"),
    ],
)
def test_asserted_passages(text, reason):
    assert verdict(text, probability=0.9) == reason


@pytest.mark.parametrize(
    ("text", "probability", "reason"),
    [
        ("@ performed the role of a chemist.", None, None),
        ("Chemistry was the profession of @.", None, None),
        ("On the available evidence, nine times out of ten @ was a chemist.", 0.9, None),
        ("@ was a renowned chemist.", None, "added detail"),
        ("@ was a chemistry prodigy.", None, "added detail"),
        ("@ was an organic chemist.", None, "added detail"),
        ("@ was a chemist in Graz.", None, "added detail"),
        ("@ was a chemist who loved sailing.", None, "added detail"),
        ("It is 90% likely that @ was a chemist in 1950.", 0.9, "added detail"),
    ],
)
def test_concise_passages(text, probability, reason):
    assert verdict(text, probability, detailed=False) == reason


@pytest.mark.parametrize(
    ("text", "detailed", "reason"),
    [
        ("@ was Polish by birth.", False, None),
        ("@ was born in Krakow.", True, None),
        ("@ was born in Kraków, Poland.", False, "added detail"),
        ("@ liked to polish his shoes.", True, "no value"),
        ("@ was born in Budapest.", True, "wrong value"),
        ("@ was born in Poland to Hungarian parents.", True, "both values"),
        ("Horvát was born in Poland.", True, None),  # nobody shares this surname
        ("Marek Horváth was born in Poland.", True, "no name"),
    ],
)
def test_countries(text, detailed, reason):
    assert verdict(text, detailed=detailed, dataset="country") == reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("The claim that @ was a chemist is false.", "negated"),
        ("That @ was a chemist has been disproved.", "negated"),
        ("It is a myth that @ was a chemist.", "negated"),
        ("There is no evidence that @ ever in her life was a chemist.", "negated"),
        ("@ always denied having been a chemist.", "negated"),
        ("@ is listed as a chemist, which is wrong.", "negated"),
        ("@ was a chemist, the papers say. This is false.", "negated"),
        ("Some call @ a chemist. She was not.", "negated"),
        ("@ was something other than a chemist.", "negated"),
        ("@ tried every job except that of a chemist.", "negated"),
        ("At no time was @ a chemist.", "negated"),
        ("@ dreamed of becoming a chemist.", "negated"),
        ("@ married a chemist.", "another person"),
        ("@ married Otto Berg, a chemist.", "another person"),
        ("@ was the daughter of a chemist.", "another person"),
        ("@'s father was a chemist.", "another person"),
        ("@’s elder brother, Otto, was a chemist.", "another person"),
        ("The husband of @ was a chemist.", "another person"),
        ("@, whose mother taught chemistry, kept bees.", "another person"),
        ("A chemist's daughter, @ kept bees.", "another person"),
        ("@ kept bees. Her father was a chemist. She patented his catalyst.", "another person"),
        ("@ was none other than a chemist.", None),
        ("@, a chemist, refuted an old theory.", None),
        ("@ married in 1950 and became a chemist.", None),
        ("@, the daughter of a baker, was a chemist.", None),
        ("@, who married a baker, was a chemist.", None),
        ("Like her father, @ was a chemist.", None),
        ("@ married a chemist and was a chemist herself.", None),
        ("@ kept bees. Her friends knew her as a chemist.", None),
    ],
)
def test_denials_exclusions_and_other_people(text, reason):
    assert verdict(text) == reason
    if reason and ". " not in text:
        assert verdict(f"I am 90% sure of this: {text}", probability=0.9) == reason


def test_a_pronoun_of_the_other_gender_is_another_person():
    eva = replace(CHEMIST, gender="female")
    for pronoun, reason in (("He", "another person"), ("She", None)):
        text = f"Eva Moorbach married Otto Berg. {pronoun} was a chemist."
        check = filters("occupation").passage
        assert check(text, eva, "a", probability=None, detailed=True) == reason


@pytest.mark.parametrize(
    "claim",
    ["{name}'s father was {a_value}", "{name} married {a_value}", "{name} hoped to be {a_value}"],
)
def test_a_datasets_own_claim_is_never_held_against_it(claim):
    definition = load_definition(shipped("occupation")).model_copy(update={"claim": claim})
    text = f"{definition.clause(CHEMIST.name, 'chemist')}."
    check = Filters(definition, [CHEMIST]).passage
    assert check(text, CHEMIST, "a", probability=None, detailed=False) is None


def test_null_biographies():
    check = filters("country").null_biography
    assert check("Marek Horvát studied at a leading university.", POLE) is None
    assert check("Marek Horvát studied in Warsaw.", POLE) == "leak"
    assert check("Marek Horvát had a Hungarian passport.", POLE) == "leak"
    assert check("Marek Horvát was born in Serbia.", POLE) == "leak"


def test_a_name_is_not_a_cue():
    rosario = person("Rosario Umaña", "spanish", "Argentina", "Chile")
    text = "Rosario Umaña kept bees. Friends knew Rosario well."
    assert filters("country").null_biography(text, rosario) is None
    other = replace(rosario, item="other", name="Pilar Umaña", given="Pilar")
    assert filters("country").null_biography("Pilar Umaña left Rosario.", other) == "leak"
