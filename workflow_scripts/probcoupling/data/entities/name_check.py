"""How fictional names are checked against real people (B.3.1)."""

from dataclasses import dataclass
from typing import Literal

from probcoupling.errors import require


@dataclass(frozen=True, kw_only=True)
class NameCheck:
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
            self.api.startswith(("http://", "https://")),
            f"api must be an http or https address, not {self.api!r}",
        )

    def require_contact(self) -> None:
        """Not checked on construction, so that a study can be planned before it is filled in."""
        require(
            self.method != "wikipedia" or (self.contact or "").strip(),
            "names.contact is not set, and Wikipedia requires scripts to say who runs them. Set it "
            "to your e-mail address, or use names.method: titles with a local list of page titles",
        )
