"""What is drawn is what the table holds, in the right panel and on the right row."""

import numpy as np
import pandas as pd
import pytest

from probcoupling.figures import scatter
from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.labels import METHODS, READOUTS, SETS, SOURCES
from probcoupling.figures.tables import read_table
from tests.figures.drawn import (
    artists,
    assert_readable,
    assert_same_points,
    panel,
    plotted,
    row_of,
    words,
)
from tests.figures.studies import LARGE, SMALL

PAIRS = ["internal_target", "verbalized_target", "internal_verbalized"]
CCCS = [f"ccc_{pair}" for pair in [*PAIRS, "both_target", "completion_target"]]
CCC_FLOORS = ["ccc_constant_target", "ccc_constant_internal", "null_floor"]


def on_row(ax, gid, row):
    xy = plotted(ax, gid)
    middles = xy.reshape(-1, 2, 2).mean(axis=1) if gid == "null_floor" else xy
    return list(middles[np.round(middles[:, 1]) == row, 0])


@pytest.mark.parametrize(
    ("name", "columns", "floors"),
    [
        ("fig3", CCCS, CCC_FLOORS),
        ("fig8", CCCS, CCC_FLOORS),
        ("fig12", [f"r_{pair}" for pair in PAIRS], ["r_constant_internal", "null_floor"]),
    ],
)
def test_rows_show_their_markers_intervals_and_floors(sparse, name, columns, floors):
    figure, table = sparse.figure(name), sparse.table(name)
    for group in table.to_dict("records"):
        ax = panel(figure, METHODS[group["method"]], SOURCES[group["source"]])
        row = row_of(figure, group["model"])
        for column in [*columns, *floors]:
            assert on_row(ax, column, row) == [group[column]]
        for column in columns:
            assert on_row(ax, f"{column}:interval", row) == [
                group[f"{column}_{e}"] for e in ("lo", "hi")
            ]
    assert sum(len(plotted(ax, columns[0])) for ax in figure.axes) == len(table) >= 5


def test_absent_groups_say_so(sparse):
    figure = sparse.figure("fig8")
    assert words(figure).count("not run") == 2 * 3 * 4 - len(sparse.table("fig8"))
    (text,) = panel(figure, "LoRA", "Frequency, concise").texts
    assert text.get_position()[1] == row_of(figure, LARGE)


def test_low_mass_makes_markers_hollow_except_the_completion(sparse):
    def hollow(source, column):
        (markers,) = artists(panel(sparse.figure("fig3"), "In context", source), column)
        return markers.get_facecolors().tolist() == [[1, 1, 1, 1]]

    assert set(sparse.table("fig3").query("low_mass")["model"]) == {SMALL}
    assert hollow("Asserted, concise", "ccc_verbalized_target")
    assert not hollow("Asserted, concise", "ccc_completion_target")
    assert not hollow("Frequency, concise", "ccc_verbalized_target")


@pytest.mark.parametrize(
    ("name", "gid", "columns"),
    [
        ("fig9", "ccc_q,ccc_p", ["ccc_q", "ccc_p"]),
        ("fig10", "asserted_share", ["pi", "asserted_share"]),
    ],
)
def test_mixtures(sparse, name, gid, columns):
    table = sparse.table(name)
    assert set(table["readout"]) == set(READOUTS)
    for readout, rows in table.groupby("readout"):
        ax = panel(sparse.figure(name), "In context", READOUTS[readout])
        assert_same_points(plotted(ax, gid), rows[columns].dropna())


def test_partial_correlations_with_the_untouched_models_in_each_panel(sparse):
    figure, table = sparse.figure("fig11"), sparse.table("fig11")
    untouched, xy = table[table["method"] == "none"], ["pearson", "partial"]
    assert len(untouched) == 2
    for (method, source), rows in table.drop(untouched.index).groupby(["method", "source"]):
        ax = panel(figure, METHODS[method], SOURCES[source])
        assert_same_points(plotted(ax, "pearson,partial:installed"), rows[xy])
        assert_same_points(plotted(ax, "pearson,partial:untouched"), untouched[xy])
        floors = rows[["pearson", "partial_constant"]]
        assert_same_points(plotted(ax, "partial_constant:installed"), floors)


def test_installed_runs_are_ringed_by_the_test_of_rq3(sparse, tmp_path):
    table = sparse.table("fig5").assign(rank_q=0.001)
    table.loc[table["method"] == "icl", "rank_q"] = 0.06
    figure = write_figure("fig5", table, "", tmp_path)
    rings = [
        plotted(ax, f"coupled:{role}") for ax in figure.axes for role in ("installed", "untouched")
    ]
    trained = table.loc[table["method"] == "lora", ["pearson", "partial"]]
    assert_same_points(np.concatenate(rings), trained)


def test_every_seed_of_the_experiment_and_its_control_has_a_place_of_its_own(sparse):
    table, axes = sparse.table("fig7"), np.reshape(sparse.figure("fig7").axes, (2, 2, 3))
    assert set(table["condition"]) == {"paired", "control"}
    for (readout, name, condition), seeds in table.groupby(["readout", "set", "condition"]):
        for metric, block in zip(["ccc", "mae"], axes, strict=True):
            ax = block[list(READOUTS).index(readout), list(SETS).index(name)]
            x, y = plotted(ax, f"{metric}:{condition}").T
            assert list(y) == list(seeds[metric])
            assert len(set(x)) == 3
            last = plotted(ax, f"{metric}_last:{condition}")[:, 1]
            assert last == pytest.approx([seeds[f"{metric}_last"].mean()])


def test_framing_bars_and_the_ladder_from_low_to_high(sparse):
    table, axes = sparse.table("fig13").set_index("source"), sparse.figure("fig13").axes
    for index, readout in enumerate(["internal", "verbalized", "completion"]):
        column = f"ccc_{readout}_target"
        for source in ("framing-event", "framing-belief"):
            assert plotted(axes[index], f"{column}:{source}")[0, 0] == table.loc[source, column]
        ladder = [table.loc[f"authority-{level}", column] for level in ("low", "medium", "high")]
        assert_same_points(plotted(axes[3 + index], column), list(enumerate(ladder)))


def test_framing_error_bars_are_one_sd_when_there_are_seeds(sparse, tmp_path):
    table = sparse.table("fig13").assign(seeds=3, ccc_internal_target_sd=0.07)
    figure = write_figure("fig13", table, "", tmp_path)
    ends = plotted(figure.axes[3], "ccc_internal_target:interval")[:, 1].reshape(3, 2)
    assert np.diff(ends).ravel() == pytest.approx([0.14] * 3)
    assert ends.mean(axis=1) == pytest.approx(plotted(figure.axes[3], "ccc_internal_target")[:, 1])
    assert "1 standard deviation" in words(figure)
    assert "as there is one seed" in words(sparse.figure("fig13"))


def test_heat_map_tiles_means_and_hatching(sparse, tmp_path):
    table = (
        sparse.table("fig2")
        .iloc[[0, 0, 0]]
        .assign(
            model=["big", "big", "small"],
            size=[7, 7, 1],
            dataset=["mmlu", "truthfulqa", "mmlu"],
            ccc_internal_verbalized=[0.9, 0.5, -0.2],
            pearson_p=[0.001, 0.05, 0.051],
        )
    )
    figure = write_figure("fig2", table, "", tmp_path)
    ax = figure.axes[0]
    (mesh,) = artists(ax, "ccc_internal_verbalized")
    expected = [[np.nan, -0.2, -0.2], [0.5, 0.9, 0.7], [0.5, 0.35, 0.4]]
    np.testing.assert_allclose(mesh.get_array().filled(np.nan), expected)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["small", "big", "Mean"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["TruthfulQA", "MMLU", "Mean"]
    assert [tuple(patch.get_center()) for patch in artists(ax, "not significant")] == [(1.5, 0.5)]
    assert all(text in words(figure) for text in ["not run", "−0.20", "3 of 4 tiles"])


def test_sensitivity_has_a_lane_per_rule(sparse):
    figure, table = sparse.figure("sensitivity"), sparse.table("sensitivity")
    group = table[(table["model"] == LARGE) & (table["method"] == "icl")].set_index(
        "confidence_rule"
    )
    row = row_of(figure, f"{LARGE}\nIn context, frequency-concise")
    for column in ("ccc_verbalized_target", "partial", "confidence_mass"):
        (ax,) = [ax for ax in figure.axes if artists(ax, column)]
        rules = ["stated", "leading-digit", "single-digit"]
        assert on_row(ax, column, row) == list(group.loc[rules, column])
    assert len(plotted(figure.axes[0], "ccc_internal_target")) == len(table) / 3


def test_the_scatter_table_holds_each_entitys_readouts(sparse):
    keys, numbers = ["model", "source", "method", "item"], ["target", "internal", "both"]
    items = read_table(sparse.folder / "tables/items.parquet")
    items = items[items["relevant"] & items["source"].isin(SOURCES)]
    found, expected = (t.set_index(keys).sort_index() for t in (sparse.table("scatter"), items))
    assert list(found.index) == list(expected.index) and len(found) == 6 * 25
    for column in [*numbers, "verbalized"]:
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-7)


def test_the_scatter_plot_has_a_point_for_each_entity_near_its_target(sparse):
    figure, table = sparse.figure("scatter"), sparse.table("scatter")
    rows = {row[0].get_title("left"): row for row in np.reshape(figure.axes, (-1, 5))}
    assert len(rows) == 4
    for (model, method), entities in table.groupby(["model", "method"]):
        for (x, y), ax in zip(scatter.PANELS, rows[f"{model} · {METHODS[method]}"], strict=True):
            found = plotted(ax, f"{x},{y}")
            if x == "target":  # set apart by less than a third of the way to the next target
                nearest = np.round((found[:, 0] - 0.1) / 0.2) * 0.2 + 0.1
                assert np.abs(found[:, 0] - nearest).max() <= 0.06
                found[:, 0] = nearest.round(1)
            assert_same_points(found, entities[[x, y]])


def test_many_models_share_the_panels_of_the_scatter_plot_and_it_says_what_it_leaves_out(
    sparse, tmp_path
):
    one = sparse.table("scatter").query("method == 'lora'")
    table = pd.concat([one.assign(model=f"m{k}", size=k % 3 + 1) for k in range(50)])
    table.iloc[0, table.columns.get_loc("both")] = np.nan
    figure = write_figure("scatter", table, "", tmp_path)
    assert_readable(figure)
    assert len(figure.axes) == 5 and len(plotted(figure.axes[0], "target,internal")) == 1000
    assert "a random 1,000 of its points" in words(figure) and "not drawn: 1." in words(figure)
