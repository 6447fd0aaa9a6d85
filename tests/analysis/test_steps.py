"""The two steps on files, and on the awkward runs that real studies have."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from probcoupling.analysis.csv_file import write_csv
from probcoupling.analysis.settings import PAPER_RULE
from probcoupling.errors import InputError
from probcoupling.experiments.registry import EXPERIMENT_OF
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.steps.results import summary, table
from testbed.simulated_readouts import World, prompt_rows, write_runs
from testbed.tasks import make_task
from tests.analysis.steps import QUICK, runs_of, summary_of, table_of
from tests.analysis.test_statistics import lin

pytestmark = pytest.mark.filterwarnings("error")
SMALL = World(entities=30, unrelated=True)
RUNS = runs_of("frequency-detailed", seeds=2) + runs_of("frequency-detailed", "icl")
RUNS += runs_of("none", "none")
KINDS = ("fig2", "fig3", "fig4", "fig5", "fig6", "fig13")


OF_ENTITIES = [figure.name for figure in EXPERIMENT_OF if figure.name != "calibration"]


def run_steps(runs, inputs, out, names=KINDS, analysis=QUICK, **more):
    for name in names:
        table(make_task(out, inputs), name=name, runs=runs, analysis=analysis, **more)
    summary(make_task(out, inputs), runs=runs, analysis=analysis, **more)
    return {path.stem: pd.read_csv(path) for path in out.glob("*.csv")}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    inputs = write_runs(RUNS, folder, SMALL)
    return (
        inputs,
        folder / "out",
        run_steps(RUNS, inputs, folder / "out", OF_ENTITIES),
    )


def test_alignment_follows_from_items(written):
    _, out, tables = written
    items, keys = pd.read_parquet(out / "items.parquet"), ["dataset", "model", "source", "method"]
    assert list(items.columns[:12]) == [
        *(*keys, "seed", "item", "attribute", "relevant"),
        *("target", "internal", "verbalized", "confidence"),
    ]
    assert len(items) == len(RUNS) * 30 * 4 and len(tables["alignment"]) == len(RUNS)
    by_run = items[items.relevant].groupby([*keys, "seed"])
    for key, row in tables["alignment"].set_index([*keys, "seed"]).iterrows():
        own = by_run.get_group(key)
        assert row.ccc_verbalized_target == pytest.approx(
            lin(own.verbalized.values, own.target.values)
        )
        assert row.pearson == pytest.approx(own.internal.corr(own.verbalized))
        assert row.mae_internal_target == pytest.approx((own.internal - own.target).abs().mean())
        assert row.pearson_lo < row.pearson < row.pearson_hi and row.n == 30


def test_the_docs_name_every_column(written):
    _, out, tables = written
    docs = (Path(__file__).parents[2] / "docs/results.md").read_text()
    named = set(re.findall(r"`(\w+)`", docs))
    columns = {name for each in tables.values() for name in each}
    columns |= set(pq.read_schema(out / "items.parquet").names)
    stems = {re.sub(r"^(bias_factor|mae)_(?=\w+_)|_(lo|hi|sd)$", "", name) for name in columns}
    assert stems <= named


def test_the_order_of_runs_changes_no_byte(written, tmp_path):
    inputs, out, _ = written
    run_steps(RUNS[::-1], inputs, tmp_path)
    assert all(path.read_bytes() == (out / path.name).read_bytes() for path in tmp_path.iterdir())


def test_another_model_moves_no_estimate(written, tmp_path):
    other = runs_of(model="a")
    inputs = written[0] | write_runs(other, tmp_path, SMALL)
    both = run_steps(other + RUNS, inputs, tmp_path / "out", [])["alignment"]
    pd.testing.assert_frame_equal(
        both[1:].reset_index(drop=True).drop(columns="coupling_q"),
        written[2]["alignment"].drop(columns="coupling_q"),
    )


def test_one_job_for_both_rules_gives_the_tables_of_a_study_under_each(tmp_path):
    inputs = write_runs(RUNS, tmp_path, replace(SMALL, ones=0.9))
    ours, papers = (
        replace(QUICK, low_mass=0),
        replace(QUICK, low_mass=0, confidence_rule=PAPER_RULE),
    )
    both = run_steps(RUNS, inputs, tmp_path / "both", analysis=ours, both_rules=True)
    for analysis, suffix in ((ours, ""), (papers, ours.other_suffix)):
        alone = run_steps(RUNS, inputs, tmp_path / analysis.confidence_rule, analysis=analysis)
        if suffix:  # The second set says nothing of further rules.
            del alone["sensitivity"], alone["wordings"]
            alone["findings"] = alone["findings"].assign(
                lowest_over_rules=np.nan, reason=both[f"findings{suffix}"]["reason"]
            )
        for name, expected in alone.items():
            pd.testing.assert_frame_equal(both[name + suffix], expected, check_exact=True)
    assert not both["fig5"].coupling_r.equals(both["fig5_single_digit"].coupling_r)


def test_no_runs_give_headers(written, tmp_path):
    for name, empty in run_steps([], {}, tmp_path, both_rules=True).items():
        full = written[2][name.removesuffix(QUICK.other_suffix)]
        assert empty.empty and list(empty.columns) == list(full.columns)
    assert pd.read_parquet(tmp_path / "items.parquet").empty


def rewritten(folder, change, world=SMALL):
    """The runs as the scorer writes them, in several row groups, after `change`."""
    inputs = {f"readouts:{run.key}": folder / f"{index}.parquet" for index, run in enumerate(RUNS)}
    for run, path in zip(RUNS, inputs.values(), strict=True):
        rows = change(prompt_rows(run, world).to_pandas())
        about = dict.fromkeys(["model_id", "revision", "spec_hash", "device", "dtype"], "")
        parts = [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        write_readouts(path, parts, spec={}, libraries=[], **about)
    return inputs


def test_the_scorers_files_give_the_same_tables_in_any_row_order(written, tmp_path):
    inputs = rewritten(tmp_path, lambda rows: rows.sample(frac=1, random_state=0))
    for name, again in run_steps(RUNS, inputs, tmp_path / "out").items():
        pd.testing.assert_frame_equal(again, written[2][name])


def as_sampled(rows):
    rows = rows[rows.kind != "completion"].assign(samples=10, unparsed=1)
    stated = [np.nan if d is None else d @ (np.arange(10) / 10 + 0.05) for d in rows.digits]
    return rows.assign(kind="sampled-" + rows.kind, stated=stated, digits=None, single_digits=None)


def test_sampled_runs_fill_the_same_tables(written, tmp_path):
    tables = run_steps(RUNS, rewritten(tmp_path, as_sampled), tmp_path / "out")
    ours, exact = tables["alignment"], written[2]["alignment"]
    for name in ("ccc_verbalized_target", "coupling_r", "coupling_p"):
        assert list(ours[name]) == pytest.approx(list(exact[name]))
    assert list(ours.coupling_basis) == list(exact.coupling_basis)
    assert (ours.unparsed * 10 == ours.samples).all() and (ours.unparsed >= 180).all()
    assert list(tables["sensitivity"].confidence_rule) == ["sampled"] * 3


AWKWARD = {
    "no mass": (replace(SMALL, mass=0), lambda rows: rows),
    "no confidence": (SMALL, lambda rows: rows[rows.kind != "confidence"]),
    "constant": (replace(SMALL, learned=0, noise=0, confidence="constant"), lambda rows: rows),
    "one entity": (replace(SMALL, entities=1), lambda rows: rows),
    "singleton strata": (replace(SMALL, entities=5), lambda rows: rows),
    "no targets": (SMALL, lambda rows: rows.assign(target=np.nan, q=np.nan)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_every_empty_statistic_has_a_reason(case, tmp_path):
    world, change = AWKWARD[case]
    tables = run_steps(RUNS, rewritten(tmp_path, change, world), tmp_path / "out")
    findings = tables.pop("findings")
    assert not findings[findings.estimate.isna()].verdict.isin(["supported", "small"]).any()
    assert tables["alignment"][["partial", "coupling_p"]].isna().any(axis=1).all()
    for name, each in tables.items():
        numbers = each.drop(columns=["undefined", "confidence_mass"]).select_dtypes(float)
        assert not np.isinf(numbers).any(axis=None)
        for index, column in zip(*np.nonzero(numbers.isna()), strict=True):
            stem = re.sub(r"_(lo|hi)$", "", numbers.columns[column])
            stem = re.sub(r"(?<!ccc)_q$", "_p", stem)
            assert re.search(rf"\b{stem}\b[\w, ]*: \w", each.undefined[index]), (name, stem)


def test_low_mass_in_one_run_marks_its_cell():
    def world(run):
        return World(entities=20, mass=0.05 if run.seed == 1 else 0.9)

    assert list(summary_of(runs_of(seeds=2), world)["alignment"].low_mass) == [False, True]
    assert table_of("fig3", runs_of(seeds=2), world).low_mass[0]


def test_runs_without_unrelated_attributes_are_absent_from_leakage():
    def world(run):
        return World(entities=20, unrelated=run.method == "lora" and run.seed == 0)

    (row,) = table_of("fig6", RUNS, world).itertuples()
    assert (row.method, row.runs) == ("lora", 1)
    assert "null_floor: the untouched run has no unrelated attributes" in row.undefined


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "readouts.parquet").write_text("not parquet")
    with pytest.raises(InputError, match=f"{RUNS[0].key}: {path} is not a readouts file"):
        run_steps(RUNS[:1], {f"readouts:{RUNS[0].key}": path}, tmp_path)


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    text = ["=1+1", "+x", "-x", "@x", "\tx", "\r=x", "a\r=x", 'a,"b"\n=c']
    write_csv(pd.DataFrame({"text": text, "r": -0.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [["'" * (index < 6) + cell, "-0.5"] for index, cell in enumerate(text)]
