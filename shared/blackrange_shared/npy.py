"""The `.npy` format, read without copying, unpickling or trusting the header."""

import io
import math
import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

_HEADER_READERS = {
    (1, 0): npy_format.read_array_header_1_0,
    (2, 0): npy_format.read_array_header_2_0,
}
_LONGEST_HEADER = 4096
# NumPy reads a header with `ast`, which Python 3.11 cannot run in two threads at once.
_PARSING = threading.Lock()


@lru_cache(maxsize=512)
def header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """What precedes the bytes of a C-ordered array."""
    stream = io.BytesIO()
    fields = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def encode(array: NDArray[Any]) -> bytes:
    return header(array.shape, array.dtype) + array.tobytes()


def decode(content: bytes) -> NDArray[Any]:
    """A read-only view of `content`. Raises ValueError if it is not a whole, plain array."""
    data_start = content.find(b"\n", 10, _LONGEST_HEADER) + 1
    shape, fortran_order, dtype = _parse_header(content[:data_start])
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")
    if not all(type(side) is int and side >= 0 for side in shape):  # NumPy lets True and -1 by
        raise ValueError("its shape is not made of lengths")
    promised, present = math.prod(shape) * dtype.itemsize, len(content) - data_start
    if promised != present:
        raise ValueError(f"its header promises {promised} bytes of data, and {present} follow")
    flat = np.frombuffer(content, dtype, offset=data_start)
    return flat.reshape(shape, order="F" if fortran_order else "C")


# A client repeats a few headers for ever, and parsing one takes longer than an image's transfer.
@lru_cache(maxsize=512)
def _parse_header(start: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream = io.BytesIO(start)
    try:
        with _PARSING:
            return _HEADER_READERS[npy_format.read_magic(stream)](stream)
    except Exception as error:  # NumPy evaluates the header as Python, which fails in many ways
        raise ValueError("it has no valid .npy header") from error
