"""The time left, and what a command prints."""

import random
import time
from itertools import accumulate, repeat, takewhile

import pandas as pd
import pytest
from tqdm import tqdm

from probcoupling.workflow import notes
from probcoupling.workflow.notes import Note, Notes, Reporter
from probcoupling.workflow.progress import Planned, seconds_left
from probcoupling.workflow.terminal import findings_in_words, last_lines, pause_after
from tests.workflow.checkout import PACKAGE

ITEMS = "results/smoke/data/example/items.parquet"


def reads(*seconds, share=1.0):
    return {str(n): Planned(seconds=s, kind="read", share=share) for n, s in enumerate(seconds)}


def test_the_time_left_follows_the_pace_of_finished_jobs():
    draw = random.Random(0)
    for _ in range(50):
        planned, pace = [draw.uniform(300, 900) for _ in range(6)], draw.uniform(0.3, 5)
        ends = [0, *accumulate(pace * seconds for seconds in planned)]
        done = {str(n): Note(started=ends[n], computes=True, published=ends[n + 1]) for n in (0, 1)}
        left = seconds_left(reads(*planned), done, ends[2])
        assert left == pytest.approx(ends[-1] - ends[2], rel=0.12)


def test_a_result_from_the_store_says_nothing_of_the_pace():
    assert seconds_left(reads(600, 600), {"0": Note(started=0, published=1)}, 1) == 600


def test_a_long_jobs_own_bar_corrects_its_time_and_that_of_the_next():
    running = {"0": Note(started=0, computes=True, due=1800)}
    assert seconds_left(reads(600, 600), running, 300) == pytest.approx(1500 + 1800, rel=0.02)


def test_a_late_job_without_a_bar_is_never_said_to_be_done():
    assert seconds_left(reads(60), {"0": Note(started=0, computes=True)}, 3000) >= 300


def test_jobs_that_run_side_by_side_take_less_time_but_no_less_than_the_longest():
    assert seconds_left(reads(100, 100, 100, 100, share=0.5), {}, 0) == 200
    assert seconds_left(reads(1000, 100, share=0.5), {}, 0) == 1000
    cluster = reads(*[100] * 8, share=None)
    assert seconds_left(cluster, {}, 0) is None
    assert seconds_left(cluster, {name: Note(started=0) for name in "0123"}, 0) == 200


def test_a_day_of_progress_takes_under_80_lines():
    times = accumulate(repeat(0), lambda now, _: now + pause_after(now))
    assert 40 < len(list(takewhile(lambda now: now < 24 * 3600, times))) < 80


def test_a_job_passes_on_the_bars_of_its_step_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "SECONDS_BETWEEN_NOTES", 0)
    shared = Notes(str(tmp_path))
    reporter = Reporter(shared, "job")
    list(tqdm(range(2), "canary", mininterval=0))
    assert (shared.read("job").bar, shared.read("job").computes) == ("", False)
    with reporter.computing(), tqdm(desc="training", total=8, mininterval=0) as bar:
        bar.start_t -= 100
        bar.update(2)
        assert shared.read("job").bar == "training 25%"
        assert shared.read("job").due - time.time() == pytest.approx(300, abs=60)


def test_a_logs_end_shows_each_bar_once_and_our_own_error_alone(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"old\n" * 99 + b"\rread 1%\rread 9%\n\nValueError: \xff\n")
    assert last_lines(log)[-3:] == ["old", "read 9%", "ValueError: \ufffd"]
    log.write_text("chatter\nError: Set it.\n  like this\n")
    assert last_lines(log) == ["Error: Set it.", "  like this"]
    assert last_lines(tmp_path / "absent") == []


def test_many_findings_are_tallied():
    row = {"question": "RQ1", "claim": "It holds", "method": "icl", "runs": "3", "reason": "So."}
    rows = [row | {"model": f"m{n}", "verdict": "small" if n else "supported"} for n in range(40)]
    assert list(findings_in_words(rows))[-1].endswith("context: small for 39, supported for 1.")
    varied = rows[0] | {"varied": "context_passages=5"}
    *_, sentence = findings_in_words([varied])
    assert sentence == "  m0, in context, context_passages=5: supported. So."


def test_a_verdict_that_the_other_rule_changes_says_so():
    row = {"model": "m", "question": "RQ3", "claim": "It holds", "runs": "1", "reason": "So."}
    ours = [row | {"method": method, "verdict": "supported"} for method in ("icl", "lora", "fft")]
    theirs = [ours[1], ours[0] | {"verdict": "not detected"}]
    assert list(findings_in_words(ours, theirs, "their rule"))[2:] == [
        "  m, in context: supported. So. Under their rule: not detected.",
        "  m, after LoRA: supported. So.",
        "  m, after full fine-tuning: supported. So.",
    ]


def test_a_study_ends_with_its_findings_and_its_report_in_few_lines(smoke):
    output = (smoke.path / "output.txt").read_text()
    findings = pd.read_csv(smoke.results / "tables/findings.csv").query("runs > 0")
    assert len(findings)
    for row in findings.itertuples():
        assert f"{row.verdict}. {row.reason}" in output
    assert output.endswith("Report: results/smoke/report.html\n")
    assert len(output.splitlines()) < 100
    assert "Computing" not in output
    assert "Computing" in (smoke.results / "logs/figures/fig3.log").read_text()


def test_a_failure_shows_its_cause_and_its_log(fresh):
    fresh.append(
        f"{PACKAGE}/data/questions/items.py",
        "import sys\nif 'steps' in sys.argv[0]:\n    raise KeyError('the cause')",
    )
    output = fresh.snakemake(ITEMS, succeeds=False)
    assert "Its log is results/smoke/logs/data/example/questions.log" in output
    assert "KeyError: 'the cause'" in output and "PYTHONPATH" not in output
    assert "0 of 1 jobs done, 1 failed" in output


def test_verbose_shows_snakemakes_account_and_the_jobs_output(fresh):
    output = fresh.snakemake(ITEMS, "--verbose")
    assert "localrule questions:" in output and "Computing " in output
