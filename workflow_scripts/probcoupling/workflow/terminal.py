"""What a command prints: progress, failures, and at the end the findings.

Snakemake's own account of each job still goes to `.snakemake/log/`.
"""

import csv
import logging
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import LogEvent, get_event, logger

from probcoupling.workflow.bundles import first_output
from probcoupling.workflow.notes import Note, Notes
from probcoupling.workflow.progress import Planned, seconds_left
from probcoupling.workflow.result_jobs import scale_note
from probcoupling.workflow.study import Study

STILL_SHOWN = ("Terminating", "Will exit", "Creating conda")
"""How those of Snakemake's remarks start that are shown, as all its warnings and errors are."""
LOG_LINES = 15
MOST_SENTENCES = 25
METHODS = {
    "icl": "in context",
    "lora": "after LoRA",
    "fft": "after full fine-tuning",
    "none": "untouched",
}
Row = Mapping[str, str]


class Terminal(logging.Filter):
    """Filters what Snakemake prints, from the moment that it starts to run a workflow."""

    def __init__(self, workflow: Any, study: Study) -> None:
        super().__init__()
        self._workflow, self._study = workflow, study
        self._lock, self._ended = threading.RLock(), threading.Event()
        self._active = self._line_is_open = False
        self._started = time.time()
        self._last_remark = ""
        self._causes: set[str] = set()
        self._plans: Mapping[str, Planned] = {}
        self._done: dict[str, Note] = {}
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self)

    def filter(self, record: Any) -> bool:
        """Whether Snakemake prints the record."""
        event, text = get_event(record), str(record.msg)
        if event == LogEvent.WORKFLOW_STARTED:
            asked = self._workflow.output_settings
            self._active = not (wants_detail(self._workflow) or asked.quiet or asked.dryrun)
        self._active &= not self._workflow.touch  # which is known only after the start
        if not self._active:
            return True
        if text == NOTHING_TO_BE_DONE_MSG:  # Snakemake then calls no handler of the rules.
            self._say(text, *self._results())
        elif event == LogEvent.JOB_ERROR and (job := self._own_job(record.jobid)):
            self._say(*self._failure(job, record.rule_msg))
        elif event == LogEvent.ERROR and " -m probcoupling." in text:
            pass  # It names the shell command that failed, whose log is shown instead.
        elif record.levelno > logging.INFO or text.startswith(STILL_SHOWN):
            self._say()
            repeats, self._last_remark = text == self._last_remark, text
            return not (repeats or text.startswith("Exiting because a job execution failed"))
        return False

    def _say(self, *lines: str, passing: bool = False) -> None:
        """A `passing` line stays on a terminal only until the next is printed."""
        with self._lock:
            start = "\r\033[K" * self._line_is_open
            self._line_is_open = passing and sys.stderr.isatty()
            text = "".join(f"{line}\n" for line in lines)
            if self._line_is_open:
                text = text.rstrip()[: shutil.get_terminal_size().columns - 1]
            print(start + text, end="", file=sys.stderr, flush=True)

    # While jobs run.

    def start(
        self, plans: Mapping[str, Planned], notes: Notes, under_way: Callable[[], set[str]]
    ) -> None:
        if not (self._active and plans):
            return
        self._plans, self._notes, self._under_way = plans, notes, under_way
        self._jobs = {first_output(job): job for job in self._workflow.dag.needrun_jobs()}
        left = seconds_left(plans, {}, time.time())
        self._say(
            f"Study {self._study.settings.study}: {_count(len(plans), 'job')} to run"
            + (f", planned at {in_words(left)}." if left else ".")
            + f" Logs go to {self._study.layout.root}/logs/."
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        refresh = 10 if self._workflow.non_local_exec else 1
        while not self._ended.wait(
            refresh if sys.stderr.isatty() else pause_after(time.time() - self._started)
        ):
            status = self._status()
            with self._lock:
                if not self._ended.is_set():
                    self._say(status, passing=True)

    def _status(self) -> str:
        now, dag, under_way = time.time(), self._workflow.dag, self._under_way()
        running = {}
        for output in [each for each in self._plans if each not in self._done]:
            finished = dag.finished(self._jobs[output])
            note = self._notes.read(output) if finished or output in under_way else None
            if finished:
                self._done[output] = note if note and note.published else _done_at(now)
            elif note:
                running[output] = note
        notes = self._done | running
        lost = self._lost()
        plans = {output: plan for output, plan in self._plans.items() if output not in lost}
        left = seconds_left(plans, notes, now)
        done = sum(note.published is not None for note in notes.values())
        failed = len(self._workflow.scheduler.failed)
        parts = [
            "Waiting for Slurm" if left is None else f"{in_words(left).capitalize()} left",
            f"{done} of {len(self._plans)} jobs done" + f", {failed} failed" * bool(failed),
        ]
        if busy := [output for output, note in running.items() if not note.published]:
            longest = max(busy, key=lambda output: self._plans[output].seconds)
            bar, others = running[longest].bar or "running", len(busy) - 1
            more = f" (and {others} more)" * bool(others)
            parts.append(f"{bar.capitalize()}: {self._name(self._jobs[longest])}{more}")
        return f"[{clock(now - self._started)}] {'. '.join(parts)}"

    def _lost(self) -> set[str]:
        """The jobs that have failed for good, and all that need them."""
        lost = set(map(first_output, self._workflow.scheduler.failed.copy()))
        for output, job in self._study.jobs.items() if lost else ():
            if any(self._study.maker(path).output in lost for path in job.inputs.values()):
                lost.add(output)
        return lost

    # When a job fails.

    def _own_job(self, number: int) -> Any:
        """None for a job of a rule that the user has added."""
        dag = self._workflow.dag
        job = next(job for job in dag.jobs if dag.jobid(job) == number)
        return job if " -m probcoupling." in (job.rule.shellcmd or "") else None

    def _name(self, job: Any) -> str:
        name = str(job.log[0]).removeprefix(f"{self._study.layout.root}/logs/")
        return name.removeprefix("runs/").removesuffix(".log")

    def _failure(self, job: Any, message: str | None) -> Iterator[str]:
        """Jobs that fail in the same words show their log only once."""
        again = ", and will be tried again" * (job.attempt <= job.restart_times)
        yield f"Failed{again}: {self._name(job)}. Its log is {job.log[0]}"
        if message:  # Slurm's
            yield f"    {message.partition('For further error details')[0].strip()}"
        if first_output(job) and (lines := last_lines(Path(job.log[0]))):
            yield from (f"    {line}" for line in lines[-1 if lines[-1] in self._causes else 0 :])
            self._causes.add(lines[-1])

    # At the end.

    def end(self, *, succeeded: bool) -> None:
        with self._lock:
            self._ended.set()
        if not self._plans:
            return
        took, failed = clock(time.time() - self._started), self._workflow.scheduler.failed
        if succeeded:
            self._say(f"[{took}] {_count(len(self._plans), 'job')} done.", *self._results())
            return
        done = sum(self._workflow.dag.finished(self._jobs[output]) for output in self._plans)
        logs = sorted(str(log) for job in failed for log in job.log)
        self._say(
            f"[{took}] Stopped with {done} of {len(self._plans)} jobs done, {len(failed)} failed.",
            *(f"    {log}" for log in logs[:LOG_LINES]),
            "Finished work is kept, and the same command goes on from there. "
            "`snakemake partial` reports on the runs that are finished.",
        )

    def _results(self) -> Iterator[str]:
        """The findings and the report if the command made them, or else its figures and tables."""
        dag, layout = self._workflow.dag, self._study.layout
        made = {str(file) for job in dag.jobs for file in job.output}
        if (table := layout.table("findings")) in made:
            analysis = self._study.settings.analysis
            other = layout.table(f"findings{analysis.other_suffix}")
            others = _rows(other) if other in made else []
            yield from findings_in_words(_rows(table), others, analysis.other_rule_in_words)
            yield ""
            yield from filter(None, [scale_note(self._study.settings)])
            yield f"Findings: {table}"
        if layout.report in made:
            yield f"Report: {layout.report}"
            return
        files: list[str] = []
        for job in sorted(dag.targetjobs, key=first_output):
            files += [f for f in job.output if f in dag.targetfiles] or job.output[:1] or job.input
        yield from (f"Result: {file}" for file in files[:MOST_SENTENCES] if file != table)


def wants_detail(workflow: Any) -> bool:
    """Whether the user has asked for Snakemake's own account, which comes with the jobs' output."""
    asked = workflow.output_settings
    return bool(asked.verbose or asked.printshellcmds or asked.debug_dag)


def _done_at(now: float) -> Note:
    return Note(started=now, published=now)


def pause_after(seconds: float) -> float:
    """The time until the next line of progress in a file, which gets 36 in its first hour."""
    return min(max(30, seconds / 10), 3600)


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def in_words(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 90 * 60:
        return f"about {_count(round(seconds / 60), 'minute')}"
    return f"about {seconds / 3600:.{seconds < 36000:d}f} hours"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def last_lines(log: Path) -> list[str]:
    """The end of a log, with each progress bar as it last stood. Our own error is shown alone."""
    text = ""
    with suppress(FileNotFoundError):
        text = log.read_bytes().decode(errors="replace")
    lines = [line.rstrip().rpartition("\r")[2] for line in text.split("\n") if line.strip()]
    lines = lines[-LOG_LINES:]
    errors = [number for number, line in enumerate(lines) if line.startswith("Error: ")]
    return lines[errors[0] :] if errors else lines


def _rows(table: str) -> list[Row]:
    with Path(table).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _name_of(row: Row) -> str:
    return ", ".join(filter(None, (row["model"], METHODS[row["method"]], row.get("varied"))))


def findings_in_words(
    rows: Sequence[Row], others: Sequence[Row] = (), other_rule: str = ""
) -> Iterator[str]:
    """A sentence for each row of `findings.csv` that has runs, or if there are many, a tally.

    `others` are the rows under `other_rule`. A sentence gives their verdict where it differs.
    """
    again = {(row["question"], _name_of(row)): row["verdict"] for row in others}
    rows = [row for row in rows if float(row["runs"])]
    for question, claim in dict.fromkeys((row["question"], row["claim"]) for row in rows):
        yield from ("", f"{claim} ({question})")
        own = [row for row in rows if row["question"] == question]
        if len(rows) > MOST_SENTENCES:
            for method in dict.fromkeys(row["method"] for row in own):
                verdicts = Counter(row["verdict"] for row in own if row["method"] == method)
                tally = ", ".join(f"{verdict} for {n}" for verdict, n in verdicts.most_common())
                yield f"  Verdicts {METHODS[method]}: {tally}."
            continue
        for row in own:
            name, verdict = _name_of(row), row["verdict"]
            other = again.get((question, name), verdict)
            differs = f" Under {other_rule}: {other}." * (other != verdict)
            yield f"  {name}: {verdict}. {row['reason']}{differs}"
