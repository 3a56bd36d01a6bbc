"""One-line messages about files, for the builders and for jaxbearing's readers."""

import logging
from collections.abc import Iterable
from pathlib import Path


def listing(names: Iterable[object], limit: int = 6, *, quote: bool = True) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    rest = f" and {len(distinct) - limit} more" if distinct[limit:] else ""
    return ", ".join(repr(name[:200]) if quote else name for name in distinct[:limit]) + rest


def notify(subject: Path | str, message: str) -> None:
    """About a file or a dataset. Unless the program has set logging up, this goes to standard error."""
    name = repr(str(subject)) if isinstance(subject, Path) else subject
    logging.getLogger("jaxbearing").warning("%s: %s", name, message)
