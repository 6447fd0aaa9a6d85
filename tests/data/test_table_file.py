import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.table_file import Columns, read_table
from probcoupling.errors import InputError

COLUMNS = Columns(["full_name", ("text", "passage")], ["split"])


def read(path):
    return [(row.text("full_name"), row.text("text")) for row in read_table(path, COLUMNS)]


cell = st.text(st.sampled_from([*',;\t|"\n {}[$0\x85\u2028é=', "x"]), min_size=1).map(str.strip)


@given(st.lists(st.tuples(cell, cell).filter(all), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_the_standard_writers_write_comes_back(tmp_path_factory, rows, separator):
    folder, names = tmp_path_factory.mktemp("round"), ["Full Name", "TEXT"]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["My table"], names, [], *rows])
    texts = {
        "a.csv": table.getvalue(),
        "a.jsonl": "\n".join(json.dumps(record, ensure_ascii=False) for record in records),
        "a.json": json.dumps([*records, {}], indent=1),
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    pd.DataFrame([*records, {}]).to_parquet(folder / "a.parquet")
    for name in [*texts, "a.parquet"]:
        assert read(folder / name) == rows, name


def test_plain_tsv_keeps_its_quotation_marks(tmp_path):
    (tmp_path / "a.tsv").write_text('full_name\ttext\n"Red" Ann\tShe is 5\'2"\nBo\t"Hi\n')
    assert read(tmp_path / "a.tsv") == [('"Red" Ann', "She is 5'2\""), ("Bo", '"Hi')]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("a.json", '[\n{"text": "x"},\n{"text" "y"}]', "line 3 is not JSON"),
        ("a.json", '[{"text": "x"}, 5]', "row 2 is not a JSON object"),
        ("a.json", '[{"text": "x", "Text": "y"}]', "text appears twice"),
        ("a.csv", "name,text\nx,y", "no header with the columns full_name, text"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)
