import base64
from html.parser import HTMLParser
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from docutils.core import publish_doctree

from probcoupling.experiments.registry import FIGURES
from probcoupling.report import runs, tables
from probcoupling.report.runs import first_rows
from probcoupling.shipped import resource
from probcoupling.steps.results import report
from testbed.simulated_readouts import paper_runs
from testbed.tasks import make_task
from tests.figures import studies

MISSING = "occupation/late/asserted-concise/lora/2"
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
    found = sparse.readouts | studies.data_inputs(sparse.folder / "data")
    for name in FIGURES:
        sparse.figure(name)
        found[f"figure:{name}"] = sparse.folder / f"{name}.png"
    return found | {f"table:{path.stem}": path for path in sparse.folder.glob("tables/*.csv")}


@pytest.fixture(scope="module")
def arguments(sparse):
    settings = {"lora": {"rank": 14}, "models": [studies.SMALL], "folder": None}
    return {"runs": sparse.runs, "note": studies.NOTE, "settings": settings, "missing": [MISSING]}


@pytest.fixture(scope="module")
def page(sparse, inputs, arguments):
    return write(sparse.folder, inputs, **arguments)


def test_the_page_embeds_every_figure_in_order_and_loads_nothing(sparse, page):
    papers = [f"fig{number}" for number in range(2, 14)]
    order = [*papers, *sorted(set(FIGURES) - set(papers))]
    before, after = ["findings", "reading", "table2"], ["data", "settings", "runs"]
    assert list(page.text)[1:] == before + order + after
    images = [source.removeprefix("data:image/png;base64,") for source in page.values("src")]
    files = [(sparse.folder / f"{name}.png").read_bytes() for name in order]
    assert list(map(base64.b64decode, images)) == files
    assert "://" not in page.html and str(sparse.folder) not in page.html


def test_every_link_leads_somewhere_and_every_run_has_one(sparse, page):
    links = set(page.values("href")) - {"data:,"}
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
    for name in FIGURES:
        assert len(page.rows[name]) == 1 + len(sparse.table(name))
    header, *rows = page.rows["fig3"]
    shown = [row[header.index("ccc_internal_target")].split()[0] for row in rows]
    assert shown == list(map(two_places, sparse.table("fig3")["ccc_internal_target"]))


def test_table2_stands_beside_the_papers(sparse, page):
    rows = [row[-4:] for row in page.rows["table2"][1:11]]
    assert rows[0][1:] == ["0.99 (0.00)", "0.74 (0.24)", "1.00 (0.00)"]
    assert rows[5][1:] == ["0.91 (0.09)", "1.00 (0.00)", "1.00 (0.00)"]
    ours = sparse.table("table2").set_index(["condition", "readout", "set"]).sort_index()
    cell = ours.loc["paired", "internal", "asserted-only"]
    assert rows[1][0] == "This study: size S, N = 256, 3 seeds"
    assert rows[1][2] == f"{two_places(cell['ccc'])} ({two_places(cell['ccc_sd'])})"
    assert rows[3][0].startswith("Control") and rows[3][3] == "no such set"


def test_the_origin_of_the_data(inputs, page):
    passages = pd.read_parquet(inputs["passages:occupation/asserted-detailed"])["text"]
    shown = [at for at, text in passages.drop_duplicates().items() if text in page.text["data"]]
    assert len(shown) == 3 and shown[-1] > len(passages) / 2
    assert "not checked against Wikipedia" in page.text["data"]
    (row,) = [row for row in page.rows["data"] if row[0] == "asserted-detailed"]
    assert row[1].startswith("template") and row[3] == str(len(passages))
    assert ["origin", "file"] in page.rows["data"]


def test_scale_settings_and_missing_runs(page):
    assert studies.NOTE in page.text[""] and "Not finished" in page.text[""]
    assert f"{MISSING} not finished" in page.text["runs"]
    assert page.rows["settings"] == [
        ["folder", "not set"],
        ["lora.rank", "14"],
        ["models", studies.SMALL],
    ]


def test_the_same_inputs_in_another_order_give_the_same_page(page, inputs, arguments, tmp_path):
    assert write(tmp_path, dict(reversed(inputs.items())), **arguments).html == page.html


def test_names_and_prompts_stay_text(sparse, tmp_path):
    run, path = sparse.runs[0], tmp_path / "readouts.parquet"
    prompts = {"kind": ["letter", "letter", "confidence"], "prompt": [PROMPT, "second", "third"]}
    pq.write_table(pa.table(prompts), path)
    page = write(tmp_path, {f"readouts:{run.key}": path}, runs=[run], runs_folder="../runs")
    assert PROMPT in page.text["runs"] and studies.SMALL in page.text["runs"]
    assert "third" in page.text["runs"] and "second" not in page.text["runs"]
    assert "<s>tudy" in page.text[""]
    assert [tag for tag, _ in page.tags if tag in ("script", "s")] == ["script"]
    assert f"../runs/{run.key}/readouts.parquet" in map(unquote, page.values("href"))


def test_a_study_with_nothing_finished(tmp_path):
    assert "no run is finished" in write(tmp_path, {}).text["findings"]
    studies.write_run_tables([], tmp_path, None, ["sensitivity", "fig3"])
    studies.write_scratch_tables([], 0, tmp_path)
    page = write(tmp_path, {f"table:{path.stem}": path for path in tmp_path.glob("tables/*.csv")})
    assert "no run is finished" in page.text["findings"]
    assert "no finished from-scratch run" in page.text["table2"]
    assert "not made" in page.text["fig3"] and "Not finished" not in page.text[""]


def test_long_prompts_of_2637_runs_are_cut_to_fit_and_say_so(tmp_path, monkeypatch):
    long = "Start. " + "A <passage> about Jürgen.\n" * 150 + "Who was he? Answer:"
    rows = [{"kind": kind, "prompt": long} for kind in ("letter", "confidence", "letter-redrawn")]
    monkeypatch.setattr(runs, "first_rows", lambda *_: rows)
    many = paper_runs()
    page = write(tmp_path, {f"readouts:{run.key}": tmp_path for run in many}, runs=many)
    assert len(page.html.encode()) < runs.PROMPT_BYTES + 2_000_000
    for part in ("Start. ", "characters left out]", "Who was he? Answer:"):
        assert page.text["runs"].count(part) == 3 * len(many) == 3 * 2637


def test_only_the_start_of_a_file_is_read(tmp_path):
    path, prompts = tmp_path / "readouts.parquet", [f"{n} " * 20 for n in range(50_000)]
    pq.write_table(pa.table({"prompt": prompts}), path, use_dictionary=False, compression="none")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : -10_000] = bytes(len(data) - len(data) // 3 - 10_000)
    path.write_bytes(data)
    with pytest.raises(OSError):
        pq.read_table(path)
    assert [row["prompt"] for row in first_rows(path, ["prompt"])] == prompts[:128]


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
        tags = {node.tagname for node in publish_doctree(text).findall()}
        assert tags == {"document", "paragraph", "#text"} and "{" not in text, path.name
