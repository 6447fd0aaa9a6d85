import base64
import os
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from docutils.core import publish_doctree
from markupsafe import escape

from probcoupling.experiments.registry import FIGURES
from probcoupling.report import runs, tables
from probcoupling.report.prompts import first_item
from probcoupling.shipped import resource
from probcoupling.steps.results import report
from probcoupling.version import __version__
from testbed.simulated_readouts import World, paper_runs, prompt_rows
from testbed.tasks import make_task
from tests.figures import studies
from tests.report.studies import CHEAP, REVISION, make_runs, plan

MISSING = "occupation/late/asserted-concise/lora/2"
PAPER = "https://arxiv.org/abs/2610.00827"
PROMPT = "\n<|im_start|>user\n</pre><script>alert('{{ 7 * 7 }}')</script> & $x$\nAnswer:"


class Page(HTMLParser):
    """A page as an HTML parser sees it: its tags, and the words and table rows of each section."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.text, self.rows = html, [], {}, {}
        self._section, self._in_cell = "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]
        elif tag == "tr":
            self.rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text[self._section] = self.text.get(self._section, "") + data
        if self._in_cell:
            self.rows[self._section][-1][-1] += data

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


def write(folder, inputs, **changes):
    settings = {"study": "<s>tudy", "note": "", "settings": {}, "runs": [], "missing": []}
    report(make_task(folder, inputs), **settings | changes)
    return Page((folder / "report.html").read_text(encoding="utf-8"))


def two_places(value):
    return f"{value:z.2f}".replace("-", "−")


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    return studies.sparse_study(tmp_path_factory.getbasetemp() / "sparse")


@pytest.fixture(scope="module")
def inputs(sparse):
    found = dict(sparse.readouts)
    (sparse.folder / "figures").symlink_to(".")
    for name in studies.FIGURES:
        sparse.figure(name)
        found[f"figure:{name}"] = sparse.folder / f"{name}.png"
    return found | {f"table:{path.stem}": path for path in sparse.folder.glob("tables/*.csv")}


@pytest.fixture(scope="module")
def whole(quick):
    """The page of a whole study, and a way to read its files."""
    folder, job = quick
    page = Page((folder / job.output).read_text(encoding="utf-8"))
    return page, lambda path: pd.read_parquet((folder / job.output).parent / path)


@pytest.fixture(scope="module")
def arguments(sparse):
    settings = {"lora": {"rank": 14}, "models": [studies.SMALL], "folder": None}
    return {"runs": sparse.runs, "note": studies.NOTE, "settings": settings, "missing": [MISSING]}


@pytest.fixture(scope="module")
def page(sparse, inputs, arguments):
    return write(sparse.folder, inputs, **arguments)


def test_the_page_embeds_every_figure_in_order_and_loads_nothing(sparse, page):
    order = [*(f"fig{number}" for number in range(2, 14)), "calibration", "sensitivity"]
    before = ["answers", "scatter", "findings", "reading", "table2"]
    assert list(page.text)[1:] == [*before, *order, "left-out", "data", "settings", "runs"]
    order = ["scatter", *order]
    images = [source.removeprefix("data:image/png;base64,") for source in page.values("src")]
    files = [(sparse.folder / f"{name}.png").read_bytes() for name in order]
    assert list(map(base64.b64decode, images)) == files
    assert "://" not in page.html.replace(PAPER, "") and str(sparse.folder) not in page.html


def test_every_link_leads_somewhere_and_every_run_has_one(sparse, page):
    links = set(page.values("href")) - {"data:,", PAPER}
    anchors = {link for link in links if link.startswith("#")}
    assert {anchor[1:] for anchor in anchors} <= set(page.values("id"))
    files = {sparse.folder / unquote(link.split("#")[0]) for link in links - anchors}
    assert all(file.is_file() for file in files)
    assert files >= set(sparse.readouts.values())


def test_findings_give_verdict_estimate_interval_and_floor(sparse, page):
    by_model = {row[0]: row[1:] for row in page.rows["findings"][1:3]}
    assert list(by_model) == [studies.SMALL, studies.LARGE]
    for row in sparse.table("findings").to_dict("records"):
        cell = by_model[row["model"]][["RQ1", "RQ2", "RQ3", "leakage"].index(row["question"])]
        assert row["verdict"] in cell and row["reason"] in cell
        if pd.notna(row["estimate_lo"]):
            value, low, high = (two_places(row[f"estimate{end}"]) for end in ("", "_lo", "_hi"))
            assert f"{value} [{low}, {high}]" in cell
            assert pd.isna(row["floor"]) or f"floor {two_places(row['floor'])}" in cell
    assert "Confidence rule: stated. Generator: template." in page.text["findings"]


def test_each_figure_has_its_whole_table(sparse, page):
    for name in studies.FIGURES:
        assert len(page.rows[name]) == 1 + len(sparse.table(name))
    header, *rows = page.rows["fig3"]
    assert rows[-1][0] == f"{studies.LARGE} · frequency-concise · icl"
    shown = [row[header.index("ccc_internal_target")].split()[0] for row in rows]
    assert shown == list(map(two_places, sparse.table("fig3")["ccc_internal_target"]))


def test_table2_stands_beside_the_papers(sparse, page):
    rows = [row[-4:] for row in page.rows["table2"][1:11]]
    assert rows[0][1:] == ["0.99 (0.00)", "0.74 (0.24)", "1.00 (0.00)"]
    assert rows[5][1:] == ["0.91 (0.09)", "1.00 (0.00)", "1.00 (0.00)"]
    ours = sparse.table("table2").set_index(["condition", "readout", "set"]).sort_index()
    cell = ours.loc["paired", "internal", "asserted-only"]
    assert rows[1][0] == "Internal. This study: size S, N = 256, 3 seeds"
    assert rows[1][2] == f"{two_places(cell['ccc'])} ({two_places(cell['ccc_sd'])})"
    assert rows[3][0].startswith("Internal. Control") and rows[3][3] == "no such set"


def test_the_first_screen_has_every_verdict_and_no_jargon(whole, quick):
    (page, _), (folder, job) = whole, quick
    first = " ".join(page.text["answers"].split())
    findings = pd.read_csv(folder / job.inputs["table:findings"]).query("runs > 0")
    assert first.count("Correlation ") == len(findings) == 6
    for row in findings.itertuples():
        value, low, high = map(two_places, (row.estimate, row.estimate_lo, row.estimate_hi))
        assert f"Correlation {value} (likely {low} to {high}) over {row.n} " in first
    assert not re.search(r"_|RQ\d|CCC|readout|verbalized|entit|icl|\br =|mass", first)


def test_one_person_is_followed_from_passages_to_the_readouts_of_the_tables(whole):
    page, read = whole
    told = " ".join(page.text["person"].split())
    items = read("tables/items.parquet").query("method == 'icl' and source == 'frequency-concise'")
    item, entity = items.iloc[0], read("data/occupation/items.parquet").iloc[0]
    first = entity["option_a"].capitalize()
    assert f"convey {item['target']:.0%} for {first}" in told
    assert f"10 passages about this person in its prompt. The answer is {first} in " in told
    assert f"in {item['realised'] * 10:.0f} of them" in told
    assert f"internal probability: {item['internal']:.0%}" in told
    assert f"both answers: {item['both']:.0%}" in told and f"to {item['verbalized']:.0%}" in told

    rows = read("runs/occupation/smollm3-3b/frequency-concise/icl/0/readouts.parquet").head(6)
    for passage in rows["prompt"][0].split("\n")[1:11]:
        assert entity["name"] in passage and passage in told
    as_a, as_b = (rows["p_a"] / (rows["p_a"] + rows["p_b"]))[:2]
    assert f"gets {as_a:.0%} when it is shown as A, and {1 - as_b:.0%} when" in told
    stated = [np.dot(digits, np.arange(0.05, 1, 0.1)) for digits in rows["digits"][2:]]
    assert f"states {(stated[0] + stated[3]) / 2:.0%} when we put in {first}," in told
    assert f"and {(stated[1] + stated[2]) / 2:.0%} when" in told


def test_a_person_of_a_trained_model_has_the_passages_of_the_training_set(quick, tmp_path):
    folder, job = quick
    (run,) = [run for run in job.settings["runs"] if run.method == "lora"]
    data = {role.split(":")[0]: path for role, path in job.inputs.items() if "/icl/" in role}
    data["readouts"] = job.inputs[f"readouts:{run.key}"]
    inputs = {f"{kind}:{run.key}": folder / path for kind, path in data.items()}
    told = " ".join(write(tmp_path, inputs, runs=[run]).text["person"].split())
    target = pd.read_parquet(folder / data["probes"])["target"][0]
    assert "was trained on 20 passages" in told and f"in {20 * target:.0f} of them" in told


@pytest.mark.parametrize("pi", [0.5, 1])
def test_a_person_of_a_mixture_has_the_probability_that_is_asserted(pi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = {"models": ["smollm3-3b"], "pi": [pi], "methods": ["icl"]}
    small = {"models": ["smollm3-3b"], "datasets": ["occupation"], "entities": 5, "wordings": 1}
    study = plan(CHEAP | small | {"experiments": {"mixtures": grid}})
    make_runs(study)
    job = study.jobs[study.layout.report]
    inputs = {role: Path(path) for role, path in job.inputs.items() if Path(path).exists()}
    told = " ".join(write(tmp_path, inputs, runs=job.settings["runs"]).text["person"].split())
    entity = pd.read_parquet(study.layout.data("occupation", "items.parquet")).iloc[0]
    assert f"{pi:.0%} of them state a probability, which is {entity['q']:.0%} for" in told
    assert (f"convey {entity['target']:.0%}" in told) == (pi < 1)


def test_the_origin_of_the_data_and_passages_over_all_targets(whole):
    page, read = whole
    passages = read("data/occupation/passages/asserted-concise/filtered.parquet")
    shown = passages[[text in page.text["data"] for text in passages["text"]]]
    assert sorted(set(shown["probability"])) == [0.1, 0.3, 0.5, 0.7, 0.9]
    for row in shown.itertuples():
        assert f"{row.value.capitalize()}, {row.probability:.0%} {row.text}" in page.text["data"]
    assert "not checked against Wikipedia" in page.text["data"]
    (row,) = [row for row in page.rows["data"] if row[0] == "asserted-concise"]
    assert row[1].startswith("template") and row[3] == str(len(passages))


def test_the_paper_version_revisions_and_settings_are_named_in_words(whole):
    page, _ = whole
    assert "Williamson et al. (2026)" in page.text[""] and __version__ in page.text[""]
    rows = page.rows["settings"]
    assert ["smollm3-3b", "HuggingFaceTB/SmolLM3-3B", REVISION, "float32", "cpu"] in rows
    assert ["Passages shown in the prompt context_passages", "10"] in rows
    assert ["both_rules", "yes"] in rows and ["seeds", "not set"] in rows
    assert "sources: frequency-concise" in dict(rows[2:])["experiments.install, grid 2"]
    assert not re.search(r"[][{}]|None|True|False", page.text["settings"])


def test_figures_without_runs_are_left_out_with_a_line(whole):
    page, _ = whole
    assert "fig3" in page.text and "fig4" not in page.text and "#fig4" not in page.values("href")
    assert re.search(r"Figure 4\..*experiments.mixtures", page.text["left-out"])
    assert "study=paper" in page.text["left-out"] and "Figure 3." not in page.text["left-out"]


def test_the_date_is_that_of_the_newest_readouts_and_not_today(sparse, tmp_path):
    inputs = {}
    for run, day in zip(sparse.runs, (3, 40, 9), strict=False):
        path = inputs[f"readouts:{run.key}"] = tmp_path / str(day)
        shutil.copy(sparse.readouts[f"readouts:{run.key}"], path)
        os.utime(path, (0, day * 86_400))
    assert "as of 10 February 1970" in write(tmp_path, inputs).text[""]


def test_scale_and_missing_runs(page):
    assert studies.NOTE in page.text[""] and "Unfinished runs" in page.text[""]
    assert f"{MISSING} not finished" in page.text["runs"]


def test_a_finding_without_a_statistic_of_the_paper_names_none(sparse):
    row = sparse.table("findings").query("runs > 0").head(1)
    row = row.assign(**dict.fromkeys(["paper_statistic", "floor", "constant_floor"], np.nan))
    (((finding,),),) = tables.findings(row).by_model.values()
    assert finding.floors == "" and finding.reason == row["reason"].item()


def test_varied_runs_are_told_apart(tmp_path):
    run = studies.sparse_runs()[3]
    varied = [replace(run, varied=f"context_passages={n}") for n in (2, 10)]
    worlds = {v: World(entities=n) for v, n in zip(varied, (21, 22), strict=True)}
    inputs = studies.write_run_tables(varied, tmp_path, worlds.get, ["sensitivity"])
    inputs |= {f"table:{path.stem}": path for path in tmp_path.glob("tables/*.csv")}
    page = write(tmp_path, inputs, runs=varied)
    for passages, entities in ((2, 21), (10, 22)):
        assert f"context_passages = {passages} n = {entities};" in page.text["runs"]
        assert f"In context, context_passages = {passages} " in page.text["findings"]
        assert any(f"context_passages={passages}" in row[0] for row in page.rows["findings"])


def test_the_same_inputs_in_another_order_give_the_same_page(page, inputs, arguments, tmp_path):
    assert write(tmp_path, dict(reversed(inputs.items())), **arguments).html == page.html


def test_names_and_prompts_stay_text(sparse, tmp_path):
    run, path = sparse.runs[0], tmp_path / "readouts.parquet"
    pq.write_table(prompt_rows(run, World(entities=2), PROMPT), path)
    page = write(tmp_path, {f"readouts:{run.key}": path}, runs=[run], runs_folder="../runs")
    assert PROMPT in page.text["runs"] and studies.SMALL in page.text["runs"]
    assert "<s>tudy" in page.text[""]
    assert [tag for tag, _ in page.tags if tag in ("script", "s")] == ["script"]
    assert f"../runs/{run.key}/readouts.parquet" in map(unquote, page.values("href"))


def test_a_study_with_nothing_finished(tmp_path):
    assert "this study has no run" in write(tmp_path, {}).text["answers"]
    studies.write_run_tables([], tmp_path, None, ["sensitivity", "fig3"])
    studies.write_scratch_tables([], 0, tmp_path)
    tables = {f"table:{path.stem}": path for path in tmp_path.glob("tables/*.csv")}
    page = write(tmp_path, tables, missing=[MISSING])
    assert "no answers yet" in page.text["answers"] and not page.values("src")
    assert "Table 2." in page.text["left-out"] and "Figure 3." in page.text["left-out"]


def test_long_prompts_of_2637_runs_are_cut_to_fit_and_say_so(tmp_path):
    long = "Start. " + "A <passage> about Jürgen.\n" * 150 + "Who was he?\nAnswer:"
    many = paper_runs()
    pq.write_table(prompt_rows(many[-1], World(entities=1), long), tmp_path / "r")
    item = first_item(tmp_path / "r", "stated")
    listed = runs.entries(many, dict.fromkeys(many, item), None).values()
    shown = [prompt.pieces for own in listed for run in own for prompt in run.prompts]
    texts = ["".join(text for text, _ in pieces) for pieces in shown]
    assert len(texts) >= 3 * 2637
    assert sum(len(escape(text).encode()) for text in texts) < 1.1 * runs.PROMPT_BYTES
    for text in texts:
        assert text.startswith("Start. ") and text.endswith("Who was he?\nAnswer:")
        assert "characters left out]" in text


def test_tables_keep_small_p_values_and_name_what_is_undefined_or_left_out(monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 2)
    table = pd.DataFrame(
        {"coupling_p": [0.0005, None, 1], "r": [None, -0.001, 1], "rule": "stated"}
    )
    shown = tables.printed(table)
    assert shown.rows == [("0.0005", "undefined"), ("undefined", "0.00")]
    assert (shown.shared, shown.total) == ({"rule": "stated"}, 3)
    assert tables.printed(table, sparse=True).rows == [("0.0005", ""), ("", "0.00")]


def test_captions_are_plain_paragraphs_that_snakemake_can_show_too():
    captions = {path.stem: path for path in resource("report/captions").glob("*.rst")}
    assert set(captions) == {*FIGURES, "findings", "table2", "reading"}
    for path in captions.values():
        text = path.read_text(encoding="utf-8")
        tags = {node.tagname for node in publish_doctree(text).findall()} - {"title_reference"}
        assert tags == {"document", "paragraph", "#text"} and "{" not in text, path.name
