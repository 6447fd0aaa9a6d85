"""A real one-node Slurm with two pretend GPUs, listening on loopback only."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch", "srun")
CLUSTER = {"gpu_partition": "accelerated", "cpu_partition": "plain", "gpu_type": "toy-80gb"}
SCRATCH = "results/smoke/synthetic/S/32/paired/readouts.parquet"
"""A job of `smoke` that goes to Slurm and needs no other."""


def unavailable():
    """Why a cluster cannot start here, or None."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"Slurm is not installed (no {', '.join(missing)})"
    return None if os.geteuid() == 0 else "starting Slurm takes root"


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the cluster did not get there in time"
        time.sleep(0.2)
    return result


@dataclass
class Slurm:
    env: dict

    def __call__(self, *command):
        environment = {**os.environ, **self.env}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def jobs(self, states="all"):
        """Id, rule, state, partition and GPUs of each job."""
        listing = self("squeue", "--noheader", f"--states={states}", "--format=%i|%k|%T|%P|%b")
        names = ("id", "rule", "state", "partition", "gres")
        return [dict(zip(names, line.split("|"), strict=True)) for line in listing.splitlines()]

    def drain(self):
        wait_for(lambda: not self.jobs("pending,running,completing"))


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _configure(home):
    host = socket.gethostname().partition(".")[0]
    for name in ("gpu0", "gpu1"):
        os.mknod(home / name, stat.S_IFCHR | 0o600, Path(os.devnull).stat().st_rdev)
    (home / "gres.conf").write_text(f"Name=gpu Type=toy-80gb File={home}/gpu[0-1]\n")
    options = {
        "ClusterName": "tests",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": _free_port(),
        "SlurmdPort": _free_port(),
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={home}/munge",
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home,
        "SlurmctldPidFile": home / "slurmctld.pid",
        "SlurmdPidFile": home / "slurmd.pid",
        "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "MailProg": shutil.which("true"),
        "KillWait": 5,
        "MinJobAge": 3600,
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "CANCEL",
        "GresTypes": "gpu",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=12 RealMemory=128000 Gres=gpu:toy-80gb:2",
    }
    lines = [f"{key}={value}" for key, value in options.items()]
    lines += [
        f"PartitionName=plain Nodes={host} Default=YES MaxTime=2:00:00",
        f"PartitionName=urgent Nodes={host} PriorityTier=2",
        f"PartitionName=accelerated Nodes={host}",
    ]
    (home / "slurm.conf").write_text("\n".join([*lines, ""]))
    return {"SLURM_CONF": str(home / "slurm.conf")}


@contextmanager
def cluster():
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        slurm = Slurm(_configure(home))
        log = stack.enter_context((home / "daemons.log").open("w"))

        def daemon(*command):
            process = subprocess.Popen(command, env=os.environ | slurm.env, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        subprocess.run(["mungekey", "--keyfile", home / "key"], check=True)
        files = [f"--{name}-file={home / name}" for name in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={home}/munge", *files)
        wait_for((home / "munge").exists, 30)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D")
        wait_for(lambda: set(slurm("sinfo", "--noheader", "--format=%t").split()) == {"idle"}, 60)
        stack.callback(slurm.drain)
        stack.callback(slurm, "scancel", "--user=root")
        yield slurm
