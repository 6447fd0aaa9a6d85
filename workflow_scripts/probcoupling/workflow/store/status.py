"""Which jobs are done, and why the others are not."""

from pathlib import Path

from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.order import Order, is_fulfilled, last_receipt
from probcoupling.workflow.study import Study

DONE = "done"
STORED = "in the store"
UNSURE = "only if its inputs change"
FREE = (DONE, STORED)


def statuses(study: Study) -> dict[str, str]:
    """For each job, by first output: one of the three above, or the reason that it must run."""
    store = Store(Path(study.settings.store))
    status: dict[str, str] = {}
    for output, job in study.jobs.items():
        order = study.order(job)
        ready = all(status[study.maker(path).output] == DONE for path in job.inputs.values())
        ready = ready and all(Path(path).exists() for path in job.inputs.values())
        if ready and _is_current(order):
            status[output] = DONE
        elif ready and order.stored and _is_stored(order, store, study.settings.keep_runs):
            status[output] = STORED
        else:
            status[output] = _reason(order, ready)
    return status


def _is_stored(order: Order, store: Store, any_code: bool) -> bool:
    key = order.store_key(order.inputs_digest())
    return bool(key and store.find(key, any_code=any_code))


def _is_current(order: Order) -> bool:
    output, receipt = Path(order.output), last_receipt(order)
    if not (receipt and output.exists() and is_fulfilled(order)):
        return False
    made = output.stat().st_mtime
    if all(Path(path).stat().st_mtime <= made for path in order.inputs.values()):
        return True
    return receipt.inputs_digest == order.inputs_digest()


def _reason(order: Order, ready: bool) -> str:
    receipt = last_receipt(order)
    if receipt is None:
        return "new"
    if changed := [part for part in order.spec if order.spec[part] != receipt.spec[part]]:
        return f"{' and '.join(changed)} changed"
    if not ready:
        return UNSURE
    return "inputs changed" if Path(order.output).exists() else "output missing"
