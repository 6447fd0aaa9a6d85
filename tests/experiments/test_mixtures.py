import numpy as np
import pytest

from probcoupling.analysis.runs import Run
from testbed import simulated_readouts
from testbed.simulated_readouts import World
from tests.analysis.steps import table_of


def test_no_asserted_share_is_fitted_where_q_is_a_function_of_p(monkeypatch):
    independent = simulated_readouts._entities

    def overconfident(run, n):
        entities = independent(run, n)
        p = entities["target"]
        return entities | {"q": p**2 / (p**2 + (1 - p) ** 2)}

    monkeypatch.setattr(simulated_readouts, "_entities", overconfident)
    run = Run("occupation", "any", "mixture-100", "lora", 0)
    row = table_of("fig4", [run], World(noise=0)).set_index("readout").loc["internal"]
    assert row["ccc_q"] == pytest.approx(1) and row["ccc_p"] < 0.97
    assert row.isna()["asserted_share"] and "q is a function of p" in row["undefined"]


def test_the_share_is_fitted_where_all_targets_differ_and_q_is_unrelated(monkeypatch):
    usual, random = simulated_readouts._entities, np.random.default_rng(0)
    drawn = {"target": random.random(500), "q": random.random(500)}
    monkeypatch.setattr(simulated_readouts, "_entities", lambda run, n: usual(run, n) | drawn)
    run = Run("occupation", "any", "mixture-100", "lora", 0)
    row = table_of("fig4", [run], World(noise=0)).set_index("readout").loc["internal"]
    assert row["asserted_share"] == pytest.approx(1, abs=0.01)
