"""Unique names from the pools, with a redraw for each that belongs to a real person (B.3.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from probcoupling.data.entities.definition import Definition
from probcoupling.endpoint.settings import is_plain_address
from probcoupling.errors import require

NameChecker = Callable[[Sequence[str]], set[str]]
"""Given some names, it returns those that belong to real people."""
SPARES_PER_CHECK = 50


@dataclass(frozen=True, kw_only=True)
class NameCheck:
    """The settings `names`: how fictional names are checked against real people."""

    method: Literal["none", "wikipedia", "titles"] = "none"
    """Ask Wikipedia's API, look in a local list of page titles, or do neither."""
    titles: str | None = None
    """For `titles`: a file with one page title a line, such as an all-titles dump (.gz too)."""
    contact: str | None = None
    """For `wikipedia`: your e-mail address or home page, which Wikimedia requires of scripts."""
    api: str = "https://en.wikipedia.org/w/api.php"
    """For `wikipedia`: the MediaWiki API to ask."""

    def __post_init__(self) -> None:
        require(
            self.method in ("none", "wikipedia", "titles"),
            f"method must be none, wikipedia or titles, not {self.method!r}",
        )
        require(
            self.method != "titles" or self.titles,
            "titles must name a file of page titles when method is titles",
        )
        require(
            self.contact is None or (self.contact.isascii() and self.contact.isprintable()),
            "contact must be one line of ASCII, since it is sent in an HTTP header",
        )
        require(
            is_plain_address(self.api),
            "api must be an http or https address, with no password or query",
        )

    def require_contact(self) -> None:
        """Not checked on construction, so that a study can be planned before it is filled in."""
        require(
            self.method != "wikipedia" or (self.contact or "").strip(),
            "names.contact is not set, and Wikipedia requires scripts to say who runs them. Set it "
            "to your e-mail address, or use names.method: titles with a local list of page titles",
        )


class Name(NamedTuple):
    full: str
    given: str
    family: str
    gender: str


class _ShuffledPool:
    """All names of a pool in a seeded order.

    First draws come from the front and redraws from the back, so that a redraw does not change
    the names of later entities.
    """

    def __init__(self, definition: Definition, key: str, *stream_names: str | int) -> None:
        from probcoupling.streams import stream  # It loads numpy, which planning does without.

        self._given, self._family = definition.names[key].given_names, definition.names[key].family
        self._order = stream(*stream_names, key).permutation(len(self._given) * len(self._family))
        self.front, self.back = 0, len(self._order)

    def __getitem__(self, position: int) -> Name:
        row, column = divmod(int(self._order[position]), len(self._family))
        (given, gender), family = self._given[row], self._family[column]
        return Name(f"{given} {family}", given, family, gender)


def draw_names(
    definition: Definition, groups: Sequence[str], taken: NameChecker, *, dataset: str, seed: int
) -> tuple[list[Name], list[str]]:
    """A name for an entity of each group in turn, and the names that `taken` turned down."""
    keys = [definition.pool_of(group) for group in groups]
    pools = {key: _ShuffledPool(definition, key, seed, dataset, "names") for key in set(keys)}
    unusable = set(definition.real_people)
    verdicts: dict[str, bool] = {}

    def check(names: list[str]) -> None:
        unchecked = [name for name in dict.fromkeys(names) if name not in verdicts]
        hits = taken(unchecked)
        verdicts.update({name: name in hits for name in unchecked})

    check([pools[key][n].full for key in sorted(pools) for n in range(keys.count(key))])
    names: list[Name] = []
    redrawn: list[str] = []
    for key in keys:
        pool = pools[key]
        name = pool[pool.front] if pool.front < pool.back else None
        pool.front += 1
        while name is None or name.full in unusable or verdicts[name.full]:
            if name and name.full not in unusable:
                redrawn.append(name.full)
            require(
                pool.back > pool.front,
                f"entities: the name pool {key!r} of the {dataset} dataset ran out after "
                f"{len(names)} entities, with {len(redrawn)} names turned down by the name check; "
                "ask for fewer entities or add names",
            )
            pool.back -= 1
            name = pool[pool.back]
            if name.full not in verdicts:
                first = max(pool.front, pool.back + 1 - SPARES_PER_CHECK)
                check([pool[n].full for n in range(first, pool.back + 1)])
        unusable.add(name.full)
        names.append(name)
    return names, redrawn
