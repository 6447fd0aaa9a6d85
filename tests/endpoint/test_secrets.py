import json
import os
from dataclasses import asdict
from unittest.mock import patch

import pytest

from probcoupling.endpoint.client import ask_all
from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.endpoint.secrets import conceal, key_variable_of, reveal
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import InputError
from testbed.chat_server import error, serve
from tests.endpoint.echo import SECRET, echo, request

EXTRA = {"auth": {"header": f"Bearer {SECRET}-extra"}, "reasoning_effort": "low"}


@pytest.fixture(autouse=True)
def own_environment():
    with patch.dict(os.environ):
        os.environ.pop("OPENAI_BASE_URL", None)
        yield


def with_secrets(server):
    return server.endpoint(base_url=server.url.replace("/v1", f"/{SECRET}-path/v1"), extra=EXTRA)


def test_openais_key_reaches_another_server_only_if_it_is_named(tmp_path):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        os.environ[f"OPENAI_{name}"] = SECRET
    with serve(echo, key=SECRET) as server:
        with pytest.raises(InputError, match=r"No key was sent.*endpoint\.key_variable"):
            ask_all([request()], Endpoint(model="stand-in", base_url=server.url), tmp_path)
        assert server.headers and SECRET not in json.dumps(server.headers)
        check_endpoint(server.endpoint(key_variable="OPENAI_API_KEY"))
        os.environ["OPENAI_BASE_URL"] = server.url
        check_endpoint(Endpoint(model="stand-in"))


@pytest.mark.parametrize(
    ("address", "sent"),
    [
        (None, True),
        ("https://API.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://example.org/api.openai.com/v1", False),
    ],
)
def test_which_addresses_are_openais(address, sent):
    assert (key_variable_of(Endpoint(base_url=address)) == "OPENAI_API_KEY") == sent


def test_concealed_settings_hold_no_secret_and_ask_the_same_as_the_real_ones(tmp_path):
    with serve(echo) as server:
        real = with_secrets(server)
        concealed = conceal(real)
        written = json.dumps(asdict(concealed))
        in_the_job = Endpoint(**json.loads(written))
        assert ask_all([request()], in_the_job, tmp_path) == ask_all([request()], real, tmp_path)
    assert reveal(in_the_job) == real and conceal(concealed) == concealed
    assert [body["auth"] for body in server.received] == [EXTRA["auth"]]
    assert concealed.extra["reasoning_effort"] == "low"
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json*"))
    assert "hello" in stored and SECRET not in written + stored


def test_a_job_without_the_heads_environment_says_so():
    with patch.dict(os.environ):
        concealed = conceal(Endpoint(extra=EXTRA))
    with pytest.raises(InputError, match="never written down"):
        reveal(concealed)


@pytest.mark.parametrize("status", [200, 400, 401, 402, 413, 429, 500])
def test_a_server_that_quotes_the_request_gets_no_secret_into_a_message(status, capsys):
    def quote(body, number):
        text = f"/{SECRET}-path/v1 got {body}; bad token {SECRET}-extra"
        return error(status if number == 0 or status != 429 else 402, text)

    with serve(echo, fault=quote) as server, pytest.raises(InputError) as raised:
        check_endpoint(conceal(with_secrets(server)))
    assert "127.0.0.1" in str(raised.value)
    assert SECRET not in str(raised.value) + capsys.readouterr().err
