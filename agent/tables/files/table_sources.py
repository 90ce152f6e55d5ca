"""This module defines where a table comes from: a file, or a data frame that a Python program passes."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

FrameKind = Literal["pandas", "polars"]

# This is a path, a pandas or polars frame, or a list of them. Neither library is imported to name its types.
Tables: TypeAlias = Any

_FRAME_CLASSES: dict[FrameKind, tuple[str, ...]] = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "LazyFrame"),
}


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """This is a caller's data frame, with the name by which messages know it."""

    frame: Any
    kind: FrameKind
    name: str
    index_heading: str  # for a pandas index that has no name

    def __str__(self) -> str:
        return self.name


TableSource = Path | NamedFrame


def table_sources(tables: Tables, argument: Literal["process", "lab"], prefix: str = "") -> list[TableSource]:
    """List the files and frames that were passed as this argument. Anything else raises TypeError.

    `prefix` goes before the argument's name in messages.
    """
    items: Sequence[Any] = tables if isinstance(tables, list | tuple) else [tables]
    sources: list[TableSource] = []
    for position, item in enumerate(items):
        if isinstance(item, NamedFrame):
            sources.append(item)
        elif isinstance(item, str | os.PathLike):
            sources.append(Path(item))
        elif kind := _frame_kind(item):
            name = f"{prefix}{argument} frame" if len(items) == 1 else f"{prefix}{argument} frame {position}"
            sources.append(NamedFrame(item, kind, name, "time" if argument == "process" else "sampled_at"))
        else:
            raise TypeError(
                f"{prefix}{argument} must be a path, a pandas or polars data frame, or a list of them, "
                f"and not {type(item).__name__}."
            )
    return sources


def _frame_kind(item: object) -> FrameKind | None:
    """Name the library that made a frame. One that is not yet imported cannot have made it."""
    for kind, class_names in _FRAME_CLASSES.items():
        library = sys.modules.get(kind)
        if library and any(isinstance(item, getattr(library, name)) for name in class_names):
            return kind
    return None
