import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from probcoupling.streams import stream_seed
from probcoupling.synthetic.draws import Draws
from probcoupling.synthetic.events import event_percents
from probcoupling.synthetic.model import Masks
from probcoupling.synthetic.settings import SIZES, Cell
from probcoupling.synthetic.statements import (
    EQUALS,
    FALSE,
    FIRST_EVENT,
    FIRST_LEVEL,
    GIVES,
    PROBABILITY,
    SAMPLE,
    TRUE,
    Statements,
)

CPU = torch.device("cpu")
N = 20


def splitmix64(key, position):
    z = (key + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


@given(seed=st.integers(0, 2**40), step=st.integers(0, 10**9), count=st.integers(1, 40))
def test_draws_are_consecutive_words_of_splitmix64(seed, step, count):
    assert splitmix64(0, 0) == 0xE220A8397B1DCDAF  # the algorithm's well-known first output
    words = Draws([seed], "test", count, CPU).at(torch.tensor(step))[0].tolist()
    key = stream_seed(seed, "scratch", "test")
    assert [w % 2**64 for w in words] == [splitmix64(key, step * count + i) for i in range(count)]


def many_statements(condition):
    source = Statements(Cell(size="S", events=N, condition=condition), [3], 1000, CPU)
    tokens = torch.cat([source.at(torch.tensor(step))[0] for step in range(240)], dim=1).numpy()
    return tokens[0], tokens[1] - FIRST_EVENT, tokens[2], tokens[3]


def test_statements_are_the_papers():
    first, event, third, last = many_statements("paired")
    percent = event_percents(Cell(size="S", events=N), 3)
    asserted = first == PROBABILITY
    assert (third[asserted] == EQUALS).all()
    assert (last[asserted] == FIRST_LEVEL - 1 + percent[event[asserted]]).all()
    assert (first[~asserted] == SAMPLE).all() and (third[~asserted] == GIVES).all()
    assert set(last[~asserted]) == {TRUE, FALSE}

    seen = np.bincount(event)
    assert len(seen) == 3 * N and stats.chisquare(seen).pvalue > 0.001
    share = np.bincount(event, asserted) / seen
    assert (share[:N] == 0).all() and (share[N : 2 * N] == 1).all()
    assert share[2 * N :] == pytest.approx(0.5, abs=0.03)

    p = percent[event[~asserted]] / 100
    surprise = (last[~asserted] == TRUE) - p
    assert abs(surprise.sum()) < 3.3 * np.sqrt((p * (1 - p)).sum())  # sees a shift of one level
    by_event = np.bincount(event[~asserted], surprise) / seen
    assert np.abs(by_event).max() < 0.03


def test_the_control_lacks_only_the_pairing():
    first, event, _, _ = many_statements("control")
    assert (event == many_statements("paired")[1]).all()
    share = np.bincount(event, first == PROBABILITY) / np.bincount(event)
    assert set(share) == {0, 1} and share.mean() == 0.5


def test_targets_are_uniform_over_the_99_levels():
    percents = event_percents(Cell(size="S", events=4096), 0)
    assert set(percents) == set(range(1, 100))
    assert stats.chisquare(np.bincount(percents)[1:]).pvalue > 0.001


def test_a_seeds_draws_do_not_depend_on_its_company():
    cell, step = Cell(size="S", events=N), torch.tensor(5)
    for draw in (
        lambda seeds: Statements(cell, seeds, 64, CPU).at(step),
        lambda seeds: Masks(SIZES["S"], seeds, 64, CPU).at(step),
    ):
        together = draw([0, 7, 7])
        assert torch.equal(draw([7])[0], together[1]) and torch.equal(together[1], together[2])
        assert not torch.equal(together[0], together[1])


def test_dropout_drops_a_tenth_independently():
    masks = Masks(SIZES["M"], [0], 64, CPU)
    now, then = (masks.at(torch.tensor(step))[0].numpy() for step in (0, 1))
    assert (now == 0).mean() == pytest.approx(0.1, abs=0.002)
    assert now.mean() == pytest.approx(1, abs=0.003)
    for x, y in ((now, then), (now[1:], now[:-1]), (now[4:], now[:-4])):
        assert abs(np.corrcoef(x, y)[0, 1]) < 0.01
