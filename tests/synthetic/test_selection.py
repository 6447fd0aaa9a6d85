"""The choice of rate and checkpoint, on planted readouts."""

import numpy as np
import pytest

from probcoupling.analysis.scratch import fig7, table2
from probcoupling.synthetic.events import event_percents
from probcoupling.synthetic.readout_file import READOUTS, read_runs, write_runs
from probcoupling.synthetic.settings import Cell, Schedule, Trial

CELL = Cell(size="S", events=100)
SCHEDULE = Schedule(rates=(1e-3, 1e-4), exposure=64, checkpoints=3)
EVENTS = np.arange(300)
VALIDATION = EVENTS % 5 == 0


def planted(tmp_path, slope, seeds=(0, 1)):
    """`fig7` of readouts 0.5 + slope x (target - 0.5), with `slope(run, readout, checkpoint)`."""

    def columns(run):
        centred = event_percents(CELL, run.seed) / 100 - 0.5
        values = {name: np.ones((3, 300)) for name in READOUTS} | {"loss": np.ones(3, "float32")}
        for name in ("internal", "verbalized"):
            values[name] = np.stack([0.5 + slope(run, name, k) * centred for k in range(3)])
        return run, values

    runs = [Trial(seed=seed, rate=rate) for seed in seeds for rate in SCHEDULE.rates]
    write_runs(tmp_path / "readouts.parquet", CELL, SCHEDULE, map(columns, runs), {})
    return fig7({CELL: read_runs(tmp_path / "readouts.parquet")})


def test_each_readout_gets_the_checkpoint_that_transfers_best(tmp_path):
    def slope(run, readout, checkpoint):
        transfer = np.equal(EVENTS // 100, {"internal": 1, "verbalized": 0}[readout])
        best = {"internal": run.seed, "verbalized": 1 - run.seed}[readout]
        return np.where(transfer, 0.6 if checkpoint == best else 0.5, checkpoint == 2)

    steps = planted(tmp_path, slope).groupby(["readout", "seed"])["step"].unique().map(list)
    assert steps["internal"].tolist() == [[100], [200]]
    assert steps["verbalized"].tolist() == [[200], [100]]


def test_choices_see_only_validation_events_and_statistics_only_the_rest(tmp_path):
    def slope(run, readout, checkpoint):
        return np.where(VALIDATION, *((1, 0.5) if (run.rate, checkpoint) == (1e-4, 0) else (0, 1)))

    table = planted(tmp_path, slope)
    assert (table[["rate", "step", "n"]] == [1e-4, 100, 80]).all(axis=None)
    assert np.allclose(table[["ccc_last", "mae_last"]], [1, 0])

    target = event_percents(CELL, 1)[(EVENTS >= 200) & ~VALIDATION] / 100
    value = 0.25 + target / 2
    independent = target.var() + value.var() + (target.mean() - value.mean()) ** 2
    row = table.query("seed == 1 and set == 'paired' and readout == 'internal'").squeeze()
    assert row["ccc"] == pytest.approx(1 - np.mean((target - value) ** 2) / independent)
    assert row["mae"] == pytest.approx(np.abs(target - value).mean())


def test_a_cell_has_one_rate_for_all_seeds(tmp_path):
    slopes = {(0, 1e-3): 1.0, (1, 1e-3): 0.1, (0, 1e-4): 0.7, (1, 1e-4): 0.8}
    table = planted(tmp_path, lambda run, *_: slopes[run.seed, run.rate])
    assert set(table["rate"]) == {1e-4} and len(table) == 12


def test_table2_is_the_mean_and_sample_sd_over_seeds(tmp_path):
    by_seed = planted(tmp_path, lambda run, *_: 0.4 + 0.2 * run.seed, seeds=(0, 1, 2))
    values = by_seed.query("set == 'paired' and readout == 'verbalized'")["ccc"].to_numpy()
    row = table2(by_seed).query("set == 'paired' and readout == 'verbalized'").squeeze()
    assert row["seeds"] == 3
    assert [row["ccc"], row["ccc_sd"]] == pytest.approx([values.mean(), values.std(ddof=1)])
    assert table2(by_seed.query("seed == 0"))["ccc_sd"].isna().all()
