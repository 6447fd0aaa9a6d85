"""Hub datasets, through the real libraries, against a pretend hub on a loopback port."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

from probcoupling.data.questions.source import QuestionSource
from probcoupling.errors import InputError
from testbed.loopback import listen

OLD, NEW = "1" * 40, "2" * 40
CARD = """---
configs:
- config_name: cities
  data_files: [{split: train, path: cities/train*}, {split: test, path: cities/test*}]
- config_name: rivers
  data_files: [{split: test, path: rivers/test*}]
---
"""
HEADER = "question,A,B,C,answer\n"
FILES = {
    "README.md": CARD,
    "cities/train.csv": HEADER + "Train?,x,y,z,A\n",
    "cities/test-0.csv": HEADER + "Peru?,Quito,Lima,Cusco,B\n",
    "cities/test-1.csv": HEADER + "Atlantis?,None,Quito,Lima,A\n",
    "rivers/test.csv": HEADER + "Cairo?,Congo,Niger,Nile,C\n",
}
COMMITS = {OLD: FILES, NEW: FILES | {"cities/test-0.csv": HEADER + "Chile?,Santiago,x,y,A\n"}}

# The libraries read the hub's address when they are imported, so they get a process of their own.
CLIENT = """
import json, sys
from pathlib import Path
from probcoupling.data.questions.hub import write_hub_questions
from probcoupling.data.questions.source import QuestionSource

def stay_local(event, arguments):
    assert event != "socket.getaddrinfo" or arguments[0] == "127.0.0.1", arguments

sys.addaudithook(stay_local)
for line in sys.stdin:
    store, source = json.loads(line)
    try:
        write_hub_questions(Path(), QuestionSource(**source), Path(store), size=None, seed=0)
        print("written", flush=True)
    except ValueError as error:
        print(type(error).__name__, error, flush=True)
"""


class Hub:
    main, up = OLD, True

    def respond(self, request):
        parts = unquote(urlsplit(request.path).path).split("/")[1:]
        parts = parts[1:] if parts[0] == "api" else parts
        if not self.up or parts[:3] != ["datasets", "org", "quiz"]:
            return 404, b"", {"X-Error-Code": "RepoNotFound"}
        kind, revision, *rest = parts[3:] or ["revision", "main"]
        commit, path = self.main if revision == "main" else revision, "/".join(rest)
        files = {name: text.encode() for name, text in COMMITS[commit].items()}
        if kind == "revision":
            return 200, {"id": "org/quiz", "sha": commit}, {}
        if kind == "tree":
            folders = [{"type": "directory", "path": p, "oid": p} for p in ("cities", "rivers")]
            listed = [{"type": "file", "path": p, "oid": p, "size": len(files[p])} for p in files]
            return 200, [e for e in folders + listed if Path(e["path"]).parent == Path(path)], {}
        if kind == "resolve" and path in files:
            etag = hashlib.sha1(files[path]).hexdigest()
            return 200, files[path], {"X-Repo-Commit": commit, "ETag": etag}
        return 404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}


@pytest.mark.slow
def test_a_split_is_chosen_read_as_typed_and_pinned(tmp_path):
    hub = Hub()
    with listen(hub.respond) as address:
        own = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        inherited = {k: v for k, v in os.environ.items() if k in ("PATH", "PYTHONPATH")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", CLIENT]
        with subprocess.Popen(command, cwd=tmp_path, env=inherited | own, **pipes) as client:

            def ask(store="store", path="org/quiz", **source):
                print(json.dumps([store, {"path": path, **source}]), file=client.stdin, flush=True)
                if (said := client.stdout.readline().strip()) != "written":
                    return said
                items = pd.read_parquet(tmp_path / "items.parquet")
                answers = items.option_a.where(items.target == 1, items.option_b).tolist()
                return answers, json.loads((tmp_path / "summary.json").read_text())["hub"]["commit"]

            assert "InputError" in (said := ask())
            assert "['cities', 'rivers']" in said
            assert "has the splits train, test" in ask(config="cities")
            assert "is no file, and could not be read" in ask(path="org/none")
            assert ask(config="rivers") == (["Nile"], OLD)
            test = {"config": "cities", "split": "test"}
            assert ask(**test) == (["Lima", "None"], OLD)
            hub.main = NEW
            assert ask("fresh", **test) == (["Santiago", "None"], NEW)
            assert ask("fresh", **test, revision=OLD) == (["Lima", "None"], OLD)
            hub.up = False
            assert ask(**test) == (["Lima", "None"], OLD)


def test_what_counts_as_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/here").mkdir(parents=True)
    on_hub = {"org/quiz-v1.5": True, "data/lost.csv": False, "data/here": False, "a/b/c": False}
    assert {path: QuestionSource(path=path).on_hub for path in on_hub} == on_hub
    assert QuestionSource(path="org/quiz", split="test").stem == "org/quiz-test"
    with pytest.raises(InputError, match="belong to a hub dataset"):
        QuestionSource(path="mine.csv", split="test")
