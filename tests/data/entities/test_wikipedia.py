import gzip
import unicodedata
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.entities import wikipedia
from probcoupling.data.entities.names import NameCheck
from probcoupling.data.entities.wikipedia import name_checker
from probcoupling.errors import InputError
from testbed.mediawiki import CONTACT, MAXLAG, serve_wiki


def gzipped(data):
    """Without the time, as the bytes are part of a test's id, on which all workers must agree."""
    return gzip.compress(data, mtime=0)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(wikipedia, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


def ask(wiki, names, store):
    return name_checker(wiki.check(), store=store, titles=None)(names)


def listed(path):
    return name_checker(NameCheck(method="titles", titles=str(path)), store=path, titles=path)


def test_pages_normalised_titles_and_chains_of_redirects_are_taken(tmp_path):
    pages = {"Pablo Escobar", "James Chadwick", "Antonín Dvořák"}
    redirects = {"Jim Chadwick": "J. Chadwick", "J. Chadwick": "James Chadwick"}
    decomposed = unicodedata.normalize("NFD", "antonín Dvořák")
    taken = {"Pablo Escobar", "james_Chadwick", "Jim Chadwick", decomposed}
    with serve_wiki(pages, redirects) as wiki:
        assert ask(wiki, [*taken, "Hedwig Moosgruber", "kaspar Grünfeld"], tmp_path) == taken


def test_queries_follow_the_api_rules(tmp_path):
    names = [f"Name {n}" for n in range(120)]
    with serve_wiki({"Name 0", "Name 119"}) as wiki:
        assert ask(wiki, names + names, tmp_path) == {"Name 0", "Name 119"}
    assert [len(query.pop("titles").split("|")) for query in wiki.queries] == [50, 50, 20]
    assert wiki.queries[0] == {
        "action": "query", "redirects": "1", "format": "json", "formatversion": "2", "maxlag": "5",
    }  # fmt: skip
    assert all(CONTACT in agent for agent in wiki.agents)


def test_verdicts_are_kept_even_if_a_page_appears_later(tmp_path):
    with serve_wiki({"Taken"}) as wiki:
        ask(wiki, ["Taken", "Free"], tmp_path)
        wiki.pages = {"Taken", "Free", "New"}
        assert ask(wiki, ["Free", "New", "Taken"], tmp_path) == {"Taken", "New"}
    assert [query["titles"] for query in wiki.queries] == ["Taken|Free", "New"]


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(tmp_path, waits):
    failures = [MAXLAG, (429, b"Too many requests", {"Retry-After": "11"}), (503, b"", {}), None]
    with serve_wiki({"Taken"}, failures=failures) as wiki:
        assert ask(wiki, ["Taken", "Free"], tmp_path) == {"Taken"}
    assert waits == [0, 5, 11, 4, 8]


@pytest.mark.parametrize(
    ("failures", "queries", "said"),
    [
        ([MAXLAG] * 6, 6, "maxlag"),
        ([None] * 6, 6, "ConnectionError"),
        ([(200, b"<html>Sign in to this network</html>", {})] * 6, 6, "JSON"),
        ([(403, b"Please set a user-agent", {})], 1, "403"),
        ([(429, b"", {"Retry-After": "3600"})], 1, "429"),
        ([(200, {"query": {"pages": []}}, {})], 1, "says nothing"),
    ],
)
def test_a_failed_check_is_an_error_and_never_a_pass(failures, queries, said, tmp_path):
    with serve_wiki({"Taken"}, failures=failures) as wiki:
        with pytest.raises(InputError, match=said):
            ask(wiki, ["Taken"], tmp_path)
        assert len(wiki.queries) == queries
        assert ask(wiki, ["Taken"], tmp_path) == {"Taken"}


@pytest.mark.parametrize("name", ["Anna [Maria]", "Anna|Maria"])
def test_a_name_that_cannot_be_a_title_is_an_error(name, tmp_path):
    with serve_wiki() as wiki, pytest.raises(InputError, match="remove it from the name pool"):
        ask(wiki, [name], tmp_path)


def test_nothing_is_sent_without_a_contact(tmp_path):
    with serve_wiki() as wiki, pytest.raises(InputError, match="contact"):
        name_checker(wiki.check(contact=None), store=tmp_path, titles=None)(["Anna"])
    assert not wiki.queries


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dump.gz", gzipped("page_title\nPablo_Escobar\nAntonín_Dvořák\n".encode())),
        ("namespaces", "page_namespace\tpage_title\n0\tPablo_Escobar\n0\tAntonín_Dvořák".encode()),
        ("typed.txt", "\ufeffpablo  escobar \r\n\r\nAntoni\u0301n Dvořák\r\n".encode()),
    ],
)
def test_lists_of_titles(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    real = {"Pablo Escobar", "Antonín Dvořák"}
    assert listed(tmp_path / name)([*real, "Pablo", "Pablo Montoya"]) == real


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("absent.txt", None),
        ("empty.txt", b"\n"),
        ("latin1.txt", "Grünfeld".encode("latin-1")),
        ("cut.gz", gzipped(b"Pablo_Escobar\n" * 100)[:-10]),
    ],
)
def test_an_unusable_list_is_an_error(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        listed(tmp_path / name)


WORDS = st.text("abé", min_size=1, max_size=3)


@given(titles=st.sets(WORDS, min_size=1), names=st.lists(WORDS))
def test_a_list_behaves_as_a_set(titles, names, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "titles.txt"
    path.write_text("\n".join(titles), encoding="utf-8")
    assert listed(path)(names) == titles & set(names)


def test_a_damaged_file_of_verdicts_is_looked_up_again(tmp_path):
    with serve_wiki({"Anna"}) as wiki:
        assert ask(wiki, ["Anna", "Bert"], tmp_path) == {"Anna"}
        [verdicts] = tmp_path.rglob("*.json")
        verdicts.write_bytes(verdicts.read_bytes()[:5])
        assert ask(wiki, ["Anna", "Bert"], tmp_path) == {"Anna"}


def test_an_address_with_a_secret_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="no password or query") as error:
        NameCheck(api="http://me:made-up@127.0.0.1/w/api.php")
    assert "made-up" not in str(error.value)
