"""The base of every section of the settings, and the types that sections share."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from probcoupling.errors import InputError, require

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[T]) -> list[T]:
    for value in values:
        require(values.count(value) == 1, f"{value} is listed twice")
    return values


def expand_home(path: str) -> str:
    """`path` with a leading `~` replaced by the home folder."""
    if not path.startswith("~"):
        return path
    require(
        not Path(path).exists(),
        f"'{path}' means your home folder, but './{path}' exists too. Move that to '{path}', "
        f"or write './{path}' to keep using it.",
    )
    try:
        return str(Path(path).expanduser())
    except RuntimeError:
        raise InputError(f"'{path}' names a home folder that does not exist.") from None


Location = Annotated[str, Field(min_length=1), AfterValidator(expand_home)]
"""A path, or a name for which a path may stand."""
Several = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]
"""A list without repeats, for which one bare value may stand."""
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Entities = Annotated[int, Field(ge=2, le=100_000)]
Wordings = Annotated[int, Field(ge=1, le=100)]
SLUG = r"[a-z0-9][a-z0-9._-]*"
"""Names that become folders."""
Slug = Annotated[str, Field(pattern=f"^{SLUG}$", max_length=80)]


class Section(BaseModel):
    """A block of `key: value` lines, in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
