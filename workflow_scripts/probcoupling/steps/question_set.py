"""One of the five public question sets, reduced to two options and sampled."""

from probcoupling.data.questions.items import count_repeats, seeded_sample, write_questions
from probcoupling.data.questions.public_sets import PAPER_SIZE, require_known
from probcoupling.data.questions.records import download, read_originals
from probcoupling.data.questions.reduction import reduce_to_two
from probcoupling.errors import require
from probcoupling.steps.task import Task


def run(task: Task, *, name: str, questions: int | None, seed: int) -> None:
    require_known(name)
    files = [(role.removeprefix("file:"), path) for role, path in sorted(task.inputs.items())]
    records = read_originals(name, files) if files else download(name)
    usable, quirks, lost = reduce_to_two(name, records, seed)
    require(usable, f"The question set {name} has no usable rows. Check its original files.")

    size = PAPER_SIZE.get(name) if questions is None else questions
    summary = {
        "name": name,
        "origin": "folder" if files else "download",
        "files": len(files),
        "files_with_cr": sum(b"\r" in path.read_bytes() for _, path in files),
        "rows": len(records),
        "usable": len(usable),
        "requested": size,
        "lost": lost,
        "quirks": {**quirks, "repeats_another_question": count_repeats(usable)},
    }
    write_questions(task.out, seeded_sample(usable, size, seed, name), name=name, summary=summary)
