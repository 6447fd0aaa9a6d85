import shutil

import pytest

from probcoupling.endpoint.client import ask_all
from probcoupling.errors import InputError
from testbed.chat_server import serve
from tests.endpoint.echo import echo, request

REQUESTS = [request(str(n)) for n in range(5)]


def authors(server, store, version=None):
    answers = ask_all(REQUESTS, server.endpoint(retries=0, version=version), store)
    return {reply.model for answer in answers for reply in answer.replies}


@pytest.mark.parametrize("notes", [True, False], ids=["today's store", "a store without notes"])
def test_a_second_server_with_the_same_name_does_not_get_the_first_ones_replies(notes, tmp_path):
    with serve(echo, runs="small") as first, serve(echo, runs="large") as second:
        assert authors(first, tmp_path) == {"small"}
        if not notes:
            shutil.rmtree(tmp_path / "servers")
        with pytest.raises(InputError, match=r"answers as 'large'.*by 'small'.*endpoint.version"):
            authors(second, tmp_path)
        assert len(second.received) == 1
        assert authors(second, tmp_path, "small") == {"small"}
        assert authors(second, tmp_path, "large") == {"large"}
        for _ in range(2):
            assert (authors(second, tmp_path), authors(first, tmp_path)) == ({"large"}, {"small"})
    assert (len(first.received), len(second.received)) == (5 + (not notes), 1 + 5)
    assert (authors(second, tmp_path), authors(first, tmp_path)) == ({"large"}, {"small"})


def test_a_move_repeats_no_request_and_asks_the_models_name_once(tmp_path):
    with serve(echo) as old, serve(echo) as new:
        assert authors(old, tmp_path) == authors(new, tmp_path) == authors(new, tmp_path)
    assert [echo(body) for body in new.received] == ['"Say OK."']


def test_another_model_at_the_same_address_is_noticed_from_the_servers_list(tmp_path):
    with serve(echo, runs="small") as server:
        authors(server, tmp_path)
        server.runs = "large"
        with pytest.raises(InputError, match="answers as 'large'"):
            authors(server, tmp_path)
        assert authors(server, tmp_path, "large") == {"large"}
        server.runs = "small"
        assert authors(server, tmp_path) == {"small"}
    assert len(server.received) == 5 + 5 + 2


def test_a_change_of_model_during_a_job_stops_it_and_loses_no_reply(tmp_path):
    def swap(body, number):
        server.runs = "small" if number < 2 else "large"

    with serve(echo, fault=swap, runs="small") as server:
        with pytest.raises(InputError, match=r"now answers as 'large'.*by 'small'"):
            ask_all(REQUESTS, server.endpoint(concurrency=1), tmp_path)
        assert authors(server, tmp_path, "large") == {"large"}
    assert sum(echo(body) != '"Say OK."' for body in server.received) == 2 + 5


def test_an_unknown_server_that_is_down_is_not_guessed_at_among_several_models(tmp_path):
    with serve(echo, runs="small") as first, serve(echo, runs="large") as second:
        authors(first, tmp_path), authors(second, tmp_path, "large")
        with (
            serve(echo, fault=lambda *_: "500") as third,
            pytest.raises(InputError, match=r"several models.*\(large, small\)"),
        ):
            authors(third, tmp_path)
