"""The user's own questions: all of them in the file's order, or a seeded sample."""

import math

from probcoupling.data.questions.items import count_repeats, seeded_sample, write_questions
from probcoupling.data.questions.user_files import read_questions
from probcoupling.steps.task import Task


def run(task: Task, *, questions: int | None, seed: int) -> None:
    found = read_questions(task.inputs["file"])
    summary = {
        "origin": "file",
        "rows": len(found),
        "usable": len(found),
        "requested": questions,
        "lost": {},
        "quirks": {
            "no_answer": sum(math.isnan(question.target) for question in found),
            "repeats_another_question": count_repeats(found),
        },
    }
    chosen = found if questions is None else seeded_sample(found, questions, seed, "questions")
    write_questions(task.out, chosen, name="question", summary=summary)
