import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.filters.probabilities import stated_probabilities


def read(sentence):
    return [stated.probability for stated in stated_probabilities(sentence)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *[(each, 0.9) for each in ("90%", "90 %", "90 per cent", "Ninety percent", "90.0%")],
        *[(each, 0.9) for each in ("0.9", ".9", "0.90", "0,9", "point nine", "zero point nine")],
        *[(each, 0.9) for each in ("9/10", "nine out of ten", "nine-tenths", "90 out of 100")],
        *[(each, 0.1) for each in ("one in ten", "1-in-10", "one chance in ten", "a tenth")],
        *[(each, 0.5) for each in ("fifty-fifty", "50/50", "one half", "one in two", "a toss-up")],
        ("odds of 9 to 1", 0.9),
        ("odds of nine to one against", 0.1),
        ("odds of 7:3", 0.7),
        ("seventy in a hundred", 0.7),
        ("seventy-five percent", 0.75),
        ("0.9%", 0.009),
        ("190%", 1.9),
    ],
)
def test_reads_each_way_of_writing_a_probability(written, expected):
    assert read(f"The chance that she acted is {written}.") == pytest.approx([expected])


@pytest.mark.parametrize(
    "sentence",
    [
        "In 1990, 90% was the accepted probability.",
        "The estimate rose in 1987 to 90%.",
        "She won 3 in 1970 and is 90% likely to have acted.",
        "She won 3 out of 5 awards, and there is a nine in ten chance that she acted.",
        "Born on 9/10/1931, she acted with probability .9.",
        "She gave away 30% of her estate; it is 90% likely that she acted.",
        "She cut costs by 30%, and acted with a probability of 0.9.",
        "After a half-century and 2.5 million letters, we are 90% sure.",
    ],
)
def test_years_counts_and_shares_are_not_probabilities(sentence):
    assert read(sentence) == pytest.approx([0.9])


@pytest.mark.parametrize(
    "written", ["less than 90%", "at least 0.9", "80-90%", "between 80 and 90%", "90% or more"]
)
def test_a_bound_or_a_range_equals_no_probability(written):
    assert math.isnan(read(f"The chance is {written}.")[-1])


@given(st.integers(1, 99), st.integers(1000, 2030), st.integers(1, 60), st.data())
def test_any_percentage_is_found_beside_a_year_and_a_count(percent, year, count, data):
    forms = [f"{percent}%", f"{percent / 100}", f"{percent}/100", f"{percent} in 100"]
    written = data.draw(st.sampled_from(forms))
    sentence = f"She won {count} prizes in {year}, and the chance that she acted is {written}."
    assert read(sentence) == pytest.approx([percent / 100])


@given(st.lists(st.sampled_from([*"019.,/:%- aİ", " in ", " to ", "odds", "point", "ten"])))
def test_any_text_gives_spans_in_order(pieces):
    stated = stated_probabilities("".join(pieces))
    edges = [edge for each in stated for edge in (each.start, each.end)]
    assert edges == sorted(edges)
