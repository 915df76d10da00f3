"""The options of `foldback serve`, as keyword arguments."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Literal, TypedDict


class Options(TypedDict, total=False):
    """Each is the flag of the same name in `foldback serve --help`. `None` leaves it out."""

    port: int | None
    listen: str | None
    allow_host: str | list[str] | None
    base_url: str | None
    openai_base_url: str | None
    anthropic_base_url: str | None
    history_budget: int | None
    budget: int | None
    no_notes: bool
    observe: bool
    record: bool
    store: str | os.PathLike[str] | None
    idle_timeout: float | None
    max_request_bytes: int | None
    log_format: Literal["text", "json"] | None
    config: str | os.PathLike[str] | None


def flags_for(options: Options) -> Iterator[str]:
    for name, given in options.items():
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"serve() has no option {name!r}; it has {known}")
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                yield flag
            elif isinstance(value, os.PathLike):
                yield f"{flag}={os.fspath(value)}"
            elif value is not None and value is not False:
                yield f"{flag}={value}"
