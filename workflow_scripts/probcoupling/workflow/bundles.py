"""Bundles: jobs that load the same things, carried out in turn by one process or one Slurm job.

To Snakemake every run stays a job of its own. The first job of a bundle, its leader, is told which
jobs follow it, and publishes their results as they would themselves. Snakemake's scheduler is kept
from starting those followers, and is told of each one that is published. If the leader stops early,
the first job that it left undone leads the rest, so a failure is reported under its own run.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any

from probcoupling.workflow.cost import Cost
from probcoupling.workflow.job import Job
from probcoupling.workflow.notes import Follower, Notes
from probcoupling.workflow.study import Study

Bundle = list[Job]


def _shared(job: Job) -> str | None:
    """What the jobs of a bundle share: the plots' code, or a model's weights in one precision."""
    if job.step == "figure" and "draw" not in job.files:  # a user's own may change the style
        return "plots"
    if job.step.startswith("read_"):
        return f"{job.inputs.get('training') or job.inputs['lock']} {job.precision}"
    # Full fine-tuning may hold more GPUs than its readouts need.
    return f"{job.output} {job.precision}" if job.step == "train_lora" else None


def total_cost(jobs: Sequence[Job]) -> Cost:
    """The time of all, and the memory of the largest."""
    costs = [job.cost for job in jobs]
    if not costs[0].work:
        return replace(costs[0], seconds=sum(cost.seconds for cost in costs))
    return replace(reduce(Cost.then, costs), step_tokens=max(cost.step_tokens for cost in costs))


def plan_bundles(
    study: Study, to_run: Collection[str], may_join: Callable[[Cost, Cost], bool]
) -> list[Bundle]:
    """All jobs `to_run`, many alone. `may_join` gets the costs of a leader and its bundle."""
    bundles: list[Bundle] = []
    latest: dict[str | None, Bundle] = {}
    for job in study.jobs.values():
        if job.output in to_run:
            shared = _shared(job)
            bundle = latest.get(shared) if shared else None
            if bundle and may_join(bundle[0].cost, total_cost([*bundle, job])):
                bundle.append(job)
            else:
                latest[shared] = [job]
                bundles.append(latest[shared])
    return bundles


def first_output(job: Any) -> str:
    """What names a job of Snakemake's. Empty for a target such as `all`."""
    return str(job.output[0]) if job.output else ""


class Dispatcher:
    """Stands between Snakemake's scheduler and its executor, whichever that is.

    Here a job is Snakemake's object.
    """

    def __init__(self, workflow: Any, bundles: Sequence[Bundle], notes: Notes) -> None:
        self._dag, self._scheduler, self._notes = workflow.dag, workflow.scheduler, notes
        by_output = {first_output(job): job for job in self._dag.needrun_jobs()}
        self._bundles = [[by_output[job.output] for job in each] for each in bundles if each[1:]]
        self._followers: dict[Any, list[Any]] = {}
        """By leader, until each is known to be published or is let go."""
        self._published: set[Any] = set()
        """Followers that Snakemake has yet to count as finished."""
        self._select, self._run = self._scheduler.job_selector, self._scheduler.run
        self._scheduler.job_selector, self._scheduler.run = self.select, self.run

    def under_way(self) -> set[str]:
        """The jobs that have been started or submitted, with their followers."""
        running = self._scheduler.running.copy()
        followers = [each for job in running for each in self._followers.get(job, ())]
        return set(map(first_output, [*running, *followers, *self._published.copy()]))

    def select(self, ready: Collection[Any]) -> list[Any]:
        """Those of the `ready` jobs that start now."""
        self._collect()
        if finished := [job for job in ready if job in self._published]:
            self._scheduler.update_available_resources(finished)
            return finished
        offered, leaders = set(ready), {}
        offered.difference_update(*self._followers.values())
        for bundle in self._bundles:
            waiting = [job for job in bundle if job in offered and job.attempt == 1]
            offered.difference_update(waiting)  # A job that is tried again runs alone.
            if waiting and (followers := self._following(waiting[0], bundle)) is not None:
                leaders[waiting[0]] = followers
        chosen = list(self._select(offered.union(leaders))) if offered or leaders else []
        for job in chosen:
            self._hand_over(job, leaders.get(job, []))
        return chosen

    def run(self, jobs: Collection[Any], executor: Any = None) -> None:
        others = [job for job in jobs if job not in self._published]
        for job in self._published.intersection(jobs):
            self._published.remove(job)
            self._scheduler.finish_callback(job)
        self._run(others, executor)

    def _collect(self) -> None:
        """Take note of published followers, and let go of those whose leader has ended."""
        for leader, followers in list(self._followers.items()):
            published = list(
                takewhile(lambda job: self._notes.is_published(first_output(job)), followers)
            )
            self._published.update(published)
            self._followers[leader] = followers[len(published) :]
            if leader not in self._scheduler.running:
                del self._followers[leader]

    def _following(self, leader: Any, bundle: list[Any]) -> list[Any] | None:
        """The leader's followers, or None while the inputs of one are still being made."""
        followers: list[Any] = []
        taken = self._published.union(*self._followers.values())
        for job in (job for job in bundle[bundle.index(leader) + 1 :] if job not in taken):
            missing = set(self._unfinished_makers(job)) - {leader, *followers}
            if not any(map(self._is_lost, missing)):
                if missing:
                    return None
                started = job in self._scheduler.running or job in self._scheduler.failed
                if not (started or job.attempt > 1 or self._dag.finished(job)):
                    followers.append(job)
        return followers

    def _unfinished_makers(self, job: Any) -> list[Any]:
        makers = self._dag.job_dependencies(job)
        return [each for each in makers if self._dag.needrun(each) and not self._dag.finished(each)]

    def _is_lost(self, job: Any) -> bool:
        """Whether it has failed for good, or a job before it has."""
        failed = self._scheduler.failed
        return bool(failed) and (
            job in failed or any(map(self._is_lost, self._unfinished_makers(job)))
        )

    def _hand_over(self, job: Any, followers: list[Any]) -> None:
        for each in (job, *followers):
            self._notes.clear(first_output(each))
        if followers or job.attempt > 1:
            self._followers[job] = followers
            told = [Follower(str(each.input.spec), str(each.log[0])) for each in followers]
            self._notes.set_followers(first_output(job), told)
