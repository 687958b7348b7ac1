"""Arrays as compiled code takes them: contiguous, with one type, one number of axes, and writable or not.

The annotations here say all of that, so that a function can be compiled before it is called.
"""

from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Array = TypeVar("_Array")

Array1 = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1]
Array2 = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2]
Array3 = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 3]
Array4 = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 4]
ReadOnly = Annotated[_Array, "read-only"]

Floats = Array1[np.float32]
Rows = Array1[np.uint32]
Table = ReadOnly[Array2[np.int64]]  # a line for each layer, category or column of tokens


def contiguous(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    array = np.asarray(values, dtype, order="C")  # np.require would cost more than a small network's pass
    return array if array.flags.aligned else array.copy()


def writable(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    array = contiguous(values, dtype)
    return array if array.flags.writeable else array.copy()


def read_only(values: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A kernel's input in its one accepted form; Numba would compile again for any other."""
    view = contiguous(values, dtype).view()
    view.flags.writeable = False
    return view
