"""Steps, called as a job calls them."""

from probcoupling.models.hardware import CPU
from probcoupling.steps.task import Task


def make_task(out, inputs=None, **changes):
    """A task that writes to `out`. Tasks whose `out` folders lie side by side share a store."""
    out.mkdir(parents=True, exist_ok=True)
    usual = {
        "store": out.parent / "store",
        "checkpoints": out.parent / "checkpoints" / out.name,
        "threads": 1,
        "hardware": CPU,
        "spec": {"step": "test"},
        "spec_hash": "abc",
    }
    return Task(inputs=inputs or {}, out=out, **usual | changes)
