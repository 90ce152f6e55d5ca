"""This module builds the pandas and polars frames that the API returns."""

import importlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeAlias, get_args

import polars as pl

from agent.errors import InputError
from agent.tables.files.table_sources import FrameKind

Frame: TypeAlias = Any  # pandas or polars, as the caller chose

_POLARS_TYPES = {float: pl.Float64(), int: pl.Int64(), str: pl.String(), bool: pl.Boolean()}


def check_frame_kind(kind: FrameKind) -> FrameKind:
    """Return the kind of frame if it is known and its library is installed, or else raise InputError."""
    if kind not in get_args(FrameKind):
        raise InputError(f'`frames`: {kind!r} is not a kind of frame. Use "pandas" or "polars".')
    try:
        importlib.import_module(kind)
    except ImportError:
        raise InputError(f'`frames`: {kind} is not installed. Install it, or use "polars".') from None
    return kind


def build_frame(kind: FrameKind, types: Mapping[str, type], rows: Sequence[Mapping[str, object]]) -> Frame:
    """Build a frame from rows, as `frame_of_columns` does. A value that a row lacks is null."""
    return frame_of_columns(kind, types, {name: [row.get(name) for row in rows] for name in types})


def frame_of_columns(kind: FrameKind, types: Mapping[str, type], columns: Mapping[str, Sequence[object]]) -> Frame:
    """Build a frame with a column for each of `types`: float, int, str, bool, or datetime for ISO 8601 text in UTC."""
    frame = pl.DataFrame({name: _to_series(columns[name], python_type) for name, python_type in types.items()})
    return _to_pandas(frame) if kind == "pandas" else frame


def _to_series(values: Sequence[object], python_type: type) -> pl.Series:
    if python_type is datetime:
        return pl.Series(values, dtype=pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC")
    return pl.Series(values, dtype=_POLARS_TYPES[python_type])


def _to_pandas(frame: pl.DataFrame) -> Frame:
    """Convert a frame by way of NumPy, since polars' own conversion needs PyArrow."""
    pandas = importlib.import_module("pandas")
    converted = pandas.DataFrame({column.name: column.to_numpy() for column in frame})
    for name, dtype in frame.schema.items():
        if dtype == pl.Datetime:
            converted[name] = converted[name].dt.tz_localize("UTC")
    return converted
