"""The `cluster:` section of the settings."""

from pydantic import Field

from probcoupling.settings.base import Section


class Cluster(Section):
    """Where Slurm jobs run. None of this changes what they compute."""

    account: str | None = None
    gpu_partition: str | None = None
    cpu_partition: str | None = None
    gpu_type: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    gpu_memory_gb: float = Field(default=80, ge=4, le=1024)
    gpus_per_node: int = Field(default=8, ge=1, le=64)
    checkpoint_gb: int = Field(default=2000, ge=1)
    """The disk that the checkpoints of running jobs may take together. Further jobs wait."""
    slowdown: float = Field(default=1, gt=0, le=100)
    """How many times slower than an H100 the GPUs are. Scales time limits."""
    max_hours: float = Field(default=48, gt=0, le=10_000)
    """The longest time limit to ask for. A job that needs longer resumes in its retries."""
