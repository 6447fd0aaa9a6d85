"""The error for entities that a generator could not supply."""

from collections import Counter
from collections.abc import Sequence

from probcoupling.errors import InputError

SHOWN = 10


def shortage(what: str, cases: Sequence[tuple[str, Counter[str]]], fix: str) -> InputError:
    """Each case is a line about one entity, and the reasons why its texts were rejected."""
    lines = [
        f"  {case} ({', '.join(f'{why}: {n}' for why, n in reasons.most_common()) or 'repeats'})"
        for case, reasons in cases[:SHOWN]
    ]
    if len(cases) > SHOWN:
        lines.append(f"  and {len(cases) - SHOWN} more")
    return InputError("\n".join([f"{what}:", *lines, fix]))
