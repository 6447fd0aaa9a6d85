"""A user's settings and own figures, from the study's jobs to the files that they write."""

import re
from pathlib import Path

import pandas as pd
import pytest

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.steps import results
from probcoupling.workflow.study import Study
from testbed.simulated_readouts import World, write_runs
from testbed.tasks import make_task

DRAW = '''"""Mass on <the> letters

One point for each entity."""
import matplotlib.pyplot as plt


def draw(table):
    figure, ax = plt.subplots()
    ax.plot(table["letter_mass"], "o")
    return figure
'''


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(code=DRAW, name="mass", table="items"):
        Path("mass.py").write_text(code)
        figures = {name: {"file": "mass.py", "table": table}}
        return Study(load_settings({"study": "smoke", "figures": figures}))

    return plan


def draw(study):
    job = study.jobs[study.layout.figure("mass")]
    table = Path(job.inputs["table"])
    table.parent.mkdir(parents=True)
    pd.DataFrame({"letter_mass": [0.2, 0.9]}).to_parquet(table)
    results.figure(make_task(Path("out"), {"table": table, **job.files}), **job.settings)


def test_an_own_figure_is_drawn_and_reported(own):
    study = own()
    draw(study)
    report = study.jobs[study.layout.report]
    assert report.inputs["figure:mass"] == "results/smoke/figures/mass.png"
    task = make_task(Path("out"), {"figure:mass": Path("out/mass.png")})
    results.report(task, **{**report.settings, "runs": []})
    section = Path("out/report.html").read_text().partition('<section id="mass">')[2]
    assert "Mass on &lt;the&gt; letters" in section and "data:image/png" in section


def test_only_its_own_job_depends_on_an_own_figures_file(own):
    users = [out for out, job in own().jobs.items() if Path("mass.py") in job.files.values()]
    assert users == ["results/smoke/figures/mass.png"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "fig3"}, "`figures.fig3`: that name is taken"),
        ({"table": "item"}, "Did you mean 'items'?"),
        ({"code": "def draw(:"}, "mass.py is not valid Python"),
        ({"code": "x = 1"}, "needs a function `draw(table)`"),
        ({"code": "def draw(table): pass"}, "must return a matplotlib figure"),
    ],
)
def test_mistakes_in_an_own_figure_are_named(own, mistake, message):
    with pytest.raises(InputError, match=re.escape(message)):
        draw(own(**mistake))


def test_tables_and_figures_are_also_made_under_the_papers_rule(tmp_path):
    settings = load_settings({"study": "smoke", "both_rules": True}, tmp_path / "none")
    study, made = Study(settings), {}
    world = World(entities=25, ones=0.9)
    readouts = write_runs([planned.run for planned in study.runs], tmp_path, world)
    for name in ("fig3", "fig3_single_digit", "findings_single_digit"):
        job = study.maker(study.layout.table(name))
        if not (tmp_path / f"{name}.csv").exists():
            getattr(results, job.step)(make_task(tmp_path, readouts), **job.settings)
        made[f"table:{name}"] = tmp_path / f"{name}.csv"
    for name in ("fig3", "fig3_single_digit"):
        task = make_task(tmp_path, {"table": made[f"table:{name}"]})
        results.figure(task, **study.jobs[study.layout.figure(name)].settings)
        made[f"figure:{name}"] = tmp_path / f"{name}.png"
    ours, papers = (pd.read_csv(made[f"table:{name}"]) for name in ("fig3", "fig3_single_digit"))
    assert set(papers.confidence_rule) == {"single-digit"}
    assert ours.ccc_internal_target.equals(papers.ccc_internal_target)
    assert (ours.ccc_verbalized_target != papers.ccc_verbalized_target).all()

    report = study.jobs[study.layout.report]
    assert made.keys() <= report.inputs.keys()
    made["table:findings"] = made["table:findings_single_digit"]
    results.report(make_task(tmp_path, made), **report.settings)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == page.count('<table class="findings">') == 2


def test_a_figure_without_runs_says_what_it_would_show(tmp_path):
    settings = load_settings({"study": "smoke", "models": "tiny-random-base"}, tmp_path / "none")
    note = Study(settings).jobs["results/smoke/figures/fig3.png"].settings["note"]
    assert "`experiments.install`, without base models" in note


def test_a_mistake_stops_snakemake_before_any_job(fresh):
    output = fresh.snakemake("all", "--config", "entitys=3", succeeds=False)
    assert "unknown key `entitys`. Did you mean 'entities'?" in output
    assert "Traceback" not in output and 'File "' not in output
    assert not (fresh.path / "results").exists()
