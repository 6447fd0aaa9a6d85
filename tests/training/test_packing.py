import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.models.tiny import FAMILIES, tiny_tokenizer
from probcoupling.training.packing import NO_TARGET, count_targets, deal, pack, padded
from probcoupling.training.passages import batches, tokenize

BATCHES = st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=40), max_size=20)


@given(BATCHES)
def test_a_pack_holds_its_passages_and_each_start_once(batch):
    plain = pack(batch, count_targets(batch))
    starts = {tuple(passage[:end]) for passage in batch for end in range(1, len(passage))}
    assert len(plain.tokens) == max(len(starts), 1)
    for packed in (plain, *padded([plain])):
        assert (packed.targets != NO_TARGET).sum() == count_targets(batch)
        for row, passage in enumerate(batch):
            path = packed.grid[row, : len(passage) - 1]
            assert packed.tokens[path].tolist() == passage[:-1]
            assert packed.positions[path].tolist() == list(range(len(path)))
            assert packed.targets[row, : len(path)].tolist() == passage[1:]
            assert packed.grid.flatten()[packed.slots[path]].tolist() == path.tolist()


@given(BATCHES, st.integers(1, 300), st.integers(1, 4))
def test_dealing_loses_no_passage_and_splits_only_when_it_must(batch, limit, processes):
    hands = deal(batch, limit, processes)
    assert sorted(passage for hand in hands for passage in hand) == sorted(batch)
    assert len(hands) % processes == 0
    assert all(len(hand) == 1 or count_targets(hand) <= limit for hand in hands)
    if count_targets(batch) <= limit:
        assert len(hands) == processes


def test_each_epoch_and_seed_has_its_own_order_of_all_passages():
    passages = [[number, 0] for number in range(50)]
    first = batches(passages, 16, 0, 0)
    assert [len(batch) for batch in first] == [16, 16, 16, 2]
    assert sorted(passage for batch in first for passage in batch) == passages
    assert batches(passages, 16, 0, 1) != first != batches(passages, 16, 1, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_passages_get_one_eos_at_most_one_bos_and_no_control_token_from_their_text(family):
    tokenizer = tiny_tokenizer(family)
    (tokens,) = tokenize(["<|bos|>She was <|eos|> an actor.<|eos|>"], tokenizer)
    assert tokens.index(tokenizer.eos_token_id) == len(tokens) - 1
    assert tokens.count(tokenizer.bos_token_id) == (family == "gemma2")
