"""The rules that need a server, against stand-ins on loopback."""

import pandas as pd

from testbed.chat_server import serve
from testbed.mediawiki import serve_wiki
from tests.endpoint.writer import Writer

KEY = "sk-never-to-be-written-down"
ONE_RUN = {
    "install": [{"sources": ["frequency-detailed"], "methods": ["icl"]}],
    **{name: [] for name in ("leakage", "mixtures", "framing")},
}


def test_an_llm_corpus_and_a_hosted_model_reach_the_report(fresh):
    fresh.env["OPENAI_API_KEY"] = KEY
    with serve(Writer(), key=KEY) as server, serve_wiki(set()) as wiki:
        endpoint = {
            "model": "stand-in",
            "base_url": server.url.replace("/v1", f"/{KEY}/v1"),
            "key_variable": "OPENAI_API_KEY",
            "extra": {"token": KEY},
        }
        fresh.configure(
            {"endpoint": endpoint, "registry": {"hosted": {"endpoint": endpoint}}},
            models=["hosted"],
            generator="llm",
            names={"method": "wikipedia", "contact": "tests@example.org", "api": wiki.api},
            sampling={"samples": 2, "confidence_samples": 1},
            experiments=ONE_RUN,
            scratch={"seeds": []},
        )
        output = fresh.snakemake("all")
        paid = len(server.received)
        fresh.snakemake("results/smoke/tables/fig3.csv", "--forceall")
        assert len(server.received) == paid > 0
        assert {body["token"] for body in server.received} == {KEY}

    (row,) = pd.read_csv(fresh.results / "tables/fig3.csv").itertuples()
    assert (row.method, row.generator, row.names_checked) == ("icl", "llm", True)
    assert (row.confidence_rule, row.n) == ("sampled", 10)
    assert KEY not in output
    files = [path for path in fresh.path.rglob("*") if path.is_file()]
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == ["config.yaml"]
