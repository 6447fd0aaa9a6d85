"""Stand-ins for Slurm's commands and `nvidia-smi`. They log their calls and run no job.

This file is also the program behind each command, which it tells by the name it is called by.
"""

import json
import os
import sys
from pathlib import Path

SLURM = ("sbatch", "squeue", "scancel", "sinfo", "scontrol", "sacct", "sacctmgr")
FULL = (
    "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: Job "
    "violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)
DEFAULTS = {
    "nodes": ["plain|64|512000", "accelerated|64|512000"],  # partition, cores and memory
    "partitions": {"plain": {"Default": "YES"}, "accelerated": {}},
    "accounts": [],  # the user's rows in `sacctmgr`, by column
    "qos": [],
    "most": {},  # what `sbatch --test-only` accepts, by option
    "full": False,  # whether it finds the queue full
    "silent": 0,  # how many calls of `squeue` fail before it answers
    "fates": [],  # of each submission: "refused", "forgotten", or the job's "STATE|reason"
    "output": None,  # the file that a completed job writes
    "gpus": [],  # the megabytes and compute capability of each
}
PARTITION = {"Default": "NO", "QoS": "N/A", "MaxTime": "UNLIMITED", "MaxCPUsPerNode": "UNLIMITED"}


class Pretend:
    def __init__(self, folder, commands=SLURM, **site):
        self.folder = folder
        folder.mkdir()
        (folder / "site.json").write_text(json.dumps(DEFAULTS | site))
        (folder / "calls").touch()
        for name in commands:
            (folder / name).write_text(f"#!{sys.executable} -IS\n{Path(__file__).read_text()}")
            (folder / name).chmod(0o755)
        self.env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def calls(self, name):
        return _calls(self.folder, name)


def value(arguments, flag):
    return arguments[arguments.index(flag) + 1]


def _calls(folder, name):
    """The arguments of each call so far, leaving out those that only test a job."""
    calls = map(json.loads, (folder / "calls").read_text().splitlines())
    return [call[1:] for call in calls if call[0] == name and "--test-only" not in call]


def _sbatch(site, arguments, number):
    if "--test-only" in arguments:
        options = dict(argument[2:].partition("=")[::2] for argument in arguments)
        if site["full"]:
            sys.exit(FULL)
        if any(int(options[name]) > most for name, most in site["most"].items()):
            sys.exit("allocation failure: Requested node configuration is not available")
        return
    fate = site["fates"][number - 1]
    if fate == "refused":
        sys.exit(FULL)
    if fate.startswith("COMPLETED"):
        Path(site["output"]).parent.mkdir(parents=True, exist_ok=True)
        Path(site["output"]).touch()
    print(number)


def _squeue(site, arguments, submitted, asked):
    if asked <= site["silent"]:
        sys.exit("slurm_load_jobs error: Unable to contact slurm controller")
    with_reason = any("%r" in argument for argument in arguments)
    for number, fate in enumerate(site["fates"][:submitted], 1):
        if fate == "forgotten" and asked <= 2:
            fate = "RUNNING|None"
        if "|" in fate:
            print(f"{number}|{fate if with_reason else fate.partition('|')[0]}")


def _nvidia_smi(site, arguments):
    for index, (megabytes, capability) in enumerate(site["gpus"]):
        gpu = {"index": index, "uuid": f"GPU-{index}", "memory.total": megabytes}
        gpu["compute_cap"] = capability
        print(*(gpu[field] for field in arguments[0].partition("=")[2].split(",")), sep=", ")


def main():
    program, arguments = Path(sys.argv[0]), sys.argv[1:]
    folder = program.parent
    site = json.loads((folder / "site.json").read_text())
    with (folder / "calls").open("a") as log:
        print(json.dumps([program.name, *arguments]), file=log)
    submitted = len(_calls(folder, "sbatch"))
    match program.name:
        case "sbatch":
            _sbatch(site, arguments, submitted)
        case "squeue":
            _squeue(site, arguments, submitted, len(_calls(folder, "squeue")))
        case "sinfo":
            print(*site["nodes"], sep="\n")
        case "scontrol" if "partition" in arguments:
            for name, options in site["partitions"].items():
                print(f"PartitionName={name}", *map("=".join, (PARTITION | options).items()))
        case "scontrol":
            print("ClusterName = here\nMinJobAge = 300 sec\nAccountingStorageEnforce = limits")
        case "sacctmgr" if "show" in arguments:
            columns = arguments[-1].removeprefix("format=").split(",")
            for row in site["qos" if "qos" in arguments else "accounts"]:
                print(*(row.get(column, "") for column in columns), sep="|")
        case "sacct" | "sacctmgr":
            print("another-project")
        case "nvidia-smi":
            _nvidia_smi(site, arguments)


if __name__ == "__main__":
    main()
