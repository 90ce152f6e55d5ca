"""Typed records that hold arrays, as MessagePack. Unlike a pickle, unpacking runs no code."""

from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")
_ARRAY = 1


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_pack_array)


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_unpack_array, dec_hook=lambda _, array: array)


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    array = np.ascontiguousarray(value)
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((array.dtype.str, array.shape, array.tobytes())))


def _unpack_array(_code: int, data: memoryview) -> Any:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, list[int], bytearray])
    return np.frombuffer(content, dtype).reshape(shape)
