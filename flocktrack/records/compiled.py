"""Loops that Numba compiles, where NumPy and OpenCV would need hundreds of small calls a frame.

They are compiled when their file is first imported, and kept on disk until that file changes. Numba does not notice
changes in other files, so a compiled function takes what it needs from those as arguments.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types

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
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """For the types with which its arguments are annotated: numbers, and the arrays above."""
    hints = [hint for name, hint in get_type_hints(function, include_extras=True).items() if name != "return"]
    signature = tuple(_SCALARS.get(hint) or _array_type(hint.__metadata__[0]) for hint in hints)
    dispatcher = numba.njit(signature, cache=True, **_OPTIONS)(function)
    if dispatcher.stats.cache_misses:
        _explain_the_wait()
    return cast(Function, dispatcher)


@cache
def _explain_the_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("flocktrack is compiling its inner loops. This happens once, after installing.", file=sys.stderr)


def _array_type(note: Any) -> Any:
    """A flat array of any other type is annotated with its dtype."""
    return numba.from_dtype(note)[::1] if isinstance(note, np.dtype) else note


def subroutine(function: Function) -> Function:
    """Called only by compiled functions of the same file, and compiled with them."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


@subroutine
def squared(offset: complex) -> float:
    """Its length squared. This alone is shared between files, since it will never change."""
    return offset.real * offset.real + offset.imag * offset.imag
