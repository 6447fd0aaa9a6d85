"""The generator against a real server. A model that fits a test's time is too weak for a corpus."""

from dataclasses import replace

import pytest

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import read_entities
from probcoupling.data.passages.corpus import Assignment
from probcoupling.data.passages.llm import LlmGenerator
from probcoupling.data.passages.settings import Generation
from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.errors import InputError
from probcoupling.steps.train import fetch
from tests.data.passages.llm_jobs import draw_entities, run_step
from tests.endpoint.real_server import MODEL, serve_real


@pytest.mark.slow
def test_a_real_server_is_checked_asked_and_then_not_needed(tmp_path, capsys):
    run_step(fetch, tmp_path, "lock", {}, model_id=MODEL, revision="main", chat=True)
    inputs = draw_entities(tmp_path, 1)
    definition = load_definition(inputs["definition"])
    [entity] = read_entities(inputs["items"])
    requests = [Assignment(entity, "a", None, None, None, replicate) for replicate in range(2)]

    def ask(endpoint):
        llm = LlmGenerator(definition, endpoint, Generation(passages_per_request=2), tmp_path)
        return llm.passages(requests), llm.usage

    with serve_real(tmp_path / "server.log") as served:
        endpoint = replace(served, concurrency=1, max_tokens=48, retries=0, reasks=0)
        check_endpoint(endpoint)
        with pytest.raises(InputError, match=f"{MODEL}.*endpoint.model .'misspelt'"):
            check_endpoint(replace(endpoint, model="misspelt"))
        passages, usage = ask(endpoint)
    assert usage.requests == 2 == sum(map(bool, passages)) + usage.unusable.total()
    assert usage.prompt_tokens > 200 and 0 < usage.completion_tokens <= 2 * 48
    assert all(model.startswith(MODEL) for model in usage.answered_by)
    assert "seems not to sample" not in capsys.readouterr().err
    assert ask(endpoint) == (passages, usage)
