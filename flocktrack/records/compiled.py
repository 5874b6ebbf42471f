"""Loops that Numba compiles, where NumPy and OpenCV would need hundreds of small calls a frame.

They are compiled when their file is first imported, and kept on disk until anything that they use changes.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from flocktrack.records.arrays import Array

# Arguments are read-only. They are C-contiguous, so that loops over them become vector instructions.
Bytes = Annotated[Array, types.Array(types.uint8, 2, "C", readonly=True)]
PaddedBytes = Annotated[Array, types.Array(types.uint8, 2, "A", readonly=True)]
Shorts = Annotated[Array, types.Array(types.int16, 2, "C", readonly=True)]
IntRows = Annotated[Array, types.Array(types.int32, 2, "C", readonly=True)]
FloatRows = Annotated[Array, types.Array(types.float32, 2, "C", readonly=True)]
PaddedFloatRows = Annotated[Array, types.Array(types.float32, 2, "A", readonly=True)]
Matrix = Annotated[Array, types.Array(types.float64, 2, "A", readonly=True)]
Bools = Annotated[Array, types.Array(types.boolean, 1, "C", readonly=True)]
Ints = Annotated[Array, types.Array(types.int64, 1, "C", readonly=True)]
Floats = Annotated[Array, types.Array(types.float32, 1, "C", readonly=True)]
Doubles = Annotated[Array, types.Array(types.float64, 1, "C", readonly=True)]
Points = Annotated[Array, types.Array(types.complex64, 1, "C", readonly=True)]
FinePoints = Annotated[Array, types.Array(types.complex128, 1, "C", readonly=True)]

# Casts. Unless told, Numba works in 64 bits, of which a vector instruction holds fewer.
f32: Any = np.float32
u8: Any = np.uint8
i16: Any = np.int16
i32: Any = np.int32
i64: Any = np.int64  # also keeps a subroutine from being compiled anew for each constant that it is given
index: Any = np.uintp  # cannot be negative, so that no check for counting from the end is made

_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64, complex: types.complex128}
_CONSTANT = int, float, tuple, np.ndarray, np.dtype
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_FINGERPRINTS: dict[int, int] = {}  # by the id of each compiled function and subroutine


def _import_without_blas() -> None:
    """Numba imports SciPy's linear algebra only to see whether it is there, which costs a fifth of a run's start."""
    if (blas := "scipy.linalg.cython_blas") not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


_import_without_blas()


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """For the types with which its arguments are annotated: numbers, and the arrays above."""
    hints = [hint for name, hint in get_type_hints(function, include_extras=True).items() if name != "return"]
    signature = tuple(_SCALARS.get(hint) or _array_type(hint.__metadata__[0]) for hint in hints)
    # Numba watches only the function's own file, but it names what it keeps after the function.
    function.__qualname__ += f"_{(fingerprint := _fingerprint(function)):x}"
    dispatcher = numba.njit(signature, cache=True, **_OPTIONS)(function)
    _FINGERPRINTS[id(dispatcher)] = fingerprint
    if dispatcher.stats.cache_misses:
        _explain_the_wait()
    return cast(Function, dispatcher)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled into the compiled functions that call it. To others it is plain Python."""
    _FINGERPRINTS[id(function)] = _fingerprint(function)
    return cast(Function, register_jitable(**_OPTIONS, no_cpython_wrapper=True)(function))


def _fingerprint(function: Callable[..., Any]) -> int:
    """Of its file, and of the constants and functions that it uses, which must be defined before it."""
    used = [function.__globals__.get(name) for name in function.__code__.co_names]
    constants = [
        each.tolist() if isinstance(each, np.ndarray) else each for each in used if isinstance(each, _CONSTANT)
    ]
    called = [_FINGERPRINTS.get(id(each)) for each in used]
    return zlib.crc32(repr((constants, called)).encode(), _checksum(function.__code__.co_filename))


@cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


@cache
def _explain_the_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("flocktrack is compiling its inner loops. This happens once, after installing.", file=sys.stderr)


def _array_type(note: Any) -> Any:
    """A flat array of any other type is annotated with its dtype."""
    return numba.from_dtype(note)[::1] if isinstance(note, np.dtype) else note


@subroutine
def squared(offset: complex) -> float:
    """Its length squared."""
    return offset.real * offset.real + offset.imag * offset.imag


@subroutine
def nearest(point: complex, others: Array) -> tuple[int, float]:
    """Which of the others is nearest, and its squared distance; infinity if there is none."""
    found, least = 0, np.inf
    for i in range(len(others)):
        apart = squared(others[i] - point)
        if apart < least:
            found, least = i, apart
    return found, least
