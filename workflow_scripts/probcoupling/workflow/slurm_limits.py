"""What Slurm gives one job, so that no job asks for more.

`sbatch --test-only` is not enough. It passes a job that exceeds a limit of its partition, its
quality of service (QOS) or its account, and Slurm then leaves that job pending for ever.
"""

import getpass
import math
import os
import re
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property

from probcoupling.errors import require
from probcoupling.settings.study import Site
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.machines import (
    Allocation,
    Limits,
    cluster_allocation,
    fits_one_slurm_job,
    partition_for,
)

ON_SLURM = "PROBCOUPLING_ON_SLURM"
"""The environment variable by which the head tells `check` that it has `--profile slurm`."""
FULL_QUEUE = re.compile(r"(Max|Grp)SubmitJob|job queue full|temporarily (unable|unavailable)")
"""How `sbatch` says that there are too many jobs: of the user, the account or the cluster."""
ACCOUNT_LIMITS = ("MaxWall", "MaxTRES", "MaxTRESPerNode", "GrpTRES", "MaxSubmitJobs")
QOS_LIMITS = (*ACCOUNT_LIMITS, "MaxTRESPerUser", "MaxTRESPerAccount")
"""`sacctmgr`'s columns that bound one job. TRES are cores, memory and GPUs."""
MEGABYTES = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}

Row = dict[str, str]


def sbatch_flags(allocation: Allocation) -> list[str]:
    options = {
        "account": allocation.account,
        "partition": allocation.partition,
        "gres": allocation.gres,
        "mem": allocation.mem_mb,
        "time": allocation.minutes,
        "cpus-per-task": allocation.threads,
    }
    return [f"--{name}={value}" for name, value in options.items() if value]


def refusal(allocation: Allocation) -> str | None:
    """Why Slurm would refuse a job with this allocation, or None. Nothing is submitted."""
    test = ["sbatch", "--test-only", *sbatch_flags(allocation), "--wrap=true"]
    answer = subprocess.run(test, capture_output=True, text=True)
    return (" ".join(answer.stderr.split()) or "no reason given") if answer.returncode else None


def parse_minutes(limit: str) -> float:
    """A time limit as Slurm prints it: `[days-][hours:]minutes:seconds`, or a word for none."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not match:
        return math.inf
    days, hours, minutes = (int(part or 0) for part in match.groups())
    return (24 * days + hours) * 60 + minutes


def _amount(limit: str) -> float:
    """A count, or megabytes with an optional unit."""
    match = re.fullmatch(r"([\d.]+)([KMGTP]?)", limit)
    return float(match[1]) * MEGABYTES[match[2]] if match else math.inf


def _pairs(text: str) -> Row:
    return dict(re.findall(r"([^\s,=]+)=([^\s,]*)", text))


def _ask(*command: str) -> list[str]:
    answer = subprocess.run(command, capture_output=True, text=True)
    require(answer.returncode == 0, f"`{command[0]}` failed: {' '.join(answer.stderr.split())}")
    return answer.stdout.splitlines()


def _accounting(columns: tuple[str, ...], *what: str) -> list[Row]:
    """No rows where users may not read them. The head then cancels a job that is over a limit."""
    query = ["sacctmgr", "--noheader", "--parsable2", "show", *what, f"format={','.join(columns)}"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    rows = [line.split("|") for line in lines]
    return [dict(zip(columns, row, strict=True)) for row in rows if len(row) == len(columns)]


@dataclass(frozen=True)
class Slurm:
    site: Site
    max_threads: int | None = None
    """Snakemake's `--max-threads`."""

    def allocation(self, cost: Cost, attempt: int = 1) -> Allocation:
        """A retry gets more only within the limits, and only if `sbatch` would accept it."""
        limits = self.limits(partition_for(cost, self.site))
        require(
            not limits.closed,  # `sbatch` would report a full queue, which is waited out
            "Slurm lets this account submit no jobs there (MaxSubmitJobs is 0). Choose another "
            "`cluster.account` or partition in config.yaml.",
        )
        more = cluster_allocation(cost, self.site, limits, attempt)
        if attempt == 1:
            return more
        last = self.allocation(cost, attempt - 1)
        choices = (more, replace(last, minutes=more.minutes), replace(last, mem_mb=more.mem_mb))
        return next((choice for choice in choices if not refusal(choice)), last)

    def may_join(self, leader: Cost, bundle: Cost) -> bool:
        limits = self.limits(partition_for(bundle, self.site))
        return fits_one_slurm_job(leader, bundle, self.site, limits)

    def obstacle(self, allocation: Allocation) -> str | None:
        """Why a job with this allocation would be refused or never start, or None."""
        limits = self.limits(allocation.partition)
        if allocation.mem_mb > limits.mem_mb:
            return f"one job may have at most {limits.mem_mb:.0f} MB of memory there"
        if allocation.gpus > limits.gpus:
            return f"one job may have at most {limits.gpus:.0f} GPUs there"
        return refusal(allocation)

    def limits(self, partition: str | None) -> Limits:
        """Those of the default partition for None, and of the first in a list.

        A partition that does not exist has none, as `sbatch` refuses it.
        """
        name = partition and partition.partition(",")[0]
        found = (limits for names, limits in self._limits.items() if name in names)
        return next(found, Limits())

    @cached_property
    def _limits(self) -> dict[tuple[str | None, ...], Limits]:
        """For each partition, by its name and, if it is the default, by None too."""
        listing = _ask("sinfo", "--all", "--exact", "--noheader", "--format=%R|%c|%m")
        nodes = [line.split("|") for line in listing]
        limits: dict[tuple[str | None, ...], Limits] = {}
        for partition in map(_pairs, _ask("scontrol", "--all", "--oneliner", "show", "partition")):
            if name := partition.get("PartitionName"):
                names = (name, None) if partition["Default"] == "YES" else (name,)
                limits[names] = self._limits_of(partition, [n[1:] for n in nodes if n[0] == name])
        return limits

    def _limits_of(self, partition: Row, nodes: list[list[str]]) -> Limits:
        """`nodes` has the cores and the memory of each kind of node."""
        policies = self._policies(partition)

        def most(resource: str) -> float:
            """In each column, the first policy that limits the resource overrides the others."""
            columns = [[_pairs(row.get(column, "")) for row in policies] for column in QOS_LIMITS]
            return min(
                _amount(next((limits[resource] for limits in column if resource in limits), ""))
                for column in columns
            )

        wall = next((row["MaxWall"] for row in policies if row["MaxWall"]), "")
        submissions = next((row["MaxSubmitJobs"] for row in policies if row["MaxSubmitJobs"]), "")
        cores, memory = (max((int(n[i]) for n in nodes), default=0) or math.inf for i in (0, 1))
        cores = min(cores, _amount(partition["MaxCPUsPerNode"]), most("cpu"))
        return Limits(
            minutes=min(parse_minutes(partition["MaxTime"]), parse_minutes(wall)),
            threads=max(1, min(cores, self.max_threads or math.inf)),
            mem_mb=min(memory, _amount(partition.get("MaxMemPerNode", "")), most("mem")),
            gpus=min(most("gres/gpu"), most(f"gres/gpu:{self.site.cluster.gpu_type}")),
            closed=submissions == "0",
        )

    def _policies(self, partition: Row) -> list[Row]:
        """The limits of the partition's QOS, the job's QOS and the account, in Slurm's order."""
        accounts, qualities = self._accounts_and_qualities
        own = [row for row in accounts if row["Partition"] in (partition["PartitionName"], "")]
        if not own:
            return []
        account = max(own, key=lambda row: row["Partition"])
        usual = account["DefaultQOS"] or ("normal" if "," in account["QOS"] else account["QOS"])
        names = (partition.get("QoS"), os.environ.get("SBATCH_QOS") or usual)
        return [*(row for name in names for row in qualities if row["Name"] == name), account]

    @cached_property
    def _accounts_and_qualities(self) -> tuple[list[Row], list[Row]]:
        """The user's rows for the jobs' account, and every QOS, if the cluster enforces limits."""
        lines = (line.partition("=") for line in _ask("scontrol", "show", "config"))
        config = {key.strip(): value.strip() for key, _, value in lines}
        if "limits" not in config.get("AccountingStorageEnforce", ""):
            return [], []
        columns = ("Cluster", "DefaultAccount", "Account", "Partition", "DefaultQOS", "QOS")
        rows = _accounting((*columns, *ACCOUNT_LIMITS), "user", getpass.getuser(), "withassoc")
        accounts = [
            row
            for row in rows
            if row["Cluster"] == config["ClusterName"]
            and row["Account"] == (self.site.cluster.account or row["DefaultAccount"]).lower()
        ]
        return accounts, _accounting(("Name", *QOS_LIMITS), "qos")
