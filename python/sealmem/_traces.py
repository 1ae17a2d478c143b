"""The forms that a trace may take, as the native module wants them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, TypeAlias

from .errors import TraceError

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    Trace: TypeAlias = (
        "str | os.PathLike[str] | pd.DataFrame | Arrays | tuple[ArrayLike, ArrayLike]"
    )


@dataclass(frozen=True, eq=False)
class Arrays:
    """A trace as arrays, with one value in each for every access."""

    address: ArrayLike
    """In bytes."""
    is_write: ArrayLike
    """True or 1 for a write, and False or 0 for a read."""
    size: ArrayLike | None = None
    """In bytes. Without it, an access covers the line that holds its address."""
    gap: ArrayLike | None = None
    """The instructions that did not use memory before the access."""
    cycle: ArrayLike | None = None
    """When the access is due, in cycles of the core. Give `gap` or `cycle`, and not both."""


def sources(
    trace: Trace | list[Trace], format: str | None, columns: str | None, shared: bool
) -> SimpleNamespace:
    """Describe one trace, or a list with one for each core."""
    cores = [_source(core) for core in (trace if isinstance(trace, list) else [trace])]
    if (format or columns) and not any(isinstance(core, str | os.PathLike) for core in cores):
        raise TraceError("only a file has a format or columns; leave them out")
    return SimpleNamespace(cores=cores, format=format, columns=columns, shared=shared)


def _source(trace: Trace) -> object:
    import pandas as pd

    if isinstance(trace, str | os.PathLike):
        return trace
    if isinstance(trace, pd.DataFrame):
        # A named index, such as a cycle, is one of the trace's columns.
        return SimpleNamespace(csv=trace.to_csv(index=any(trace.index.names)).encode())
    if isinstance(trace, tuple) and len(trace) == 2:
        trace = Arrays(*trace)
    if not isinstance(trace, Arrays):
        raise TraceError(
            "a trace is a path, a DataFrame, a pair of arrays (address, is_write) or an Arrays, "
            f"and several cores are a list of those; this is a {type(trace).__name__}"
        )
    return SimpleNamespace(
        addresses=_words("address", trace.address),
        writes=_flags(trace.is_write),
        sizes=None if trace.size is None else _words("size", trace.size),
        gaps=None if trace.gap is None else _words("gap", trace.gap),
        cycles=None if trace.cycle is None else _words("cycle", trace.cycle),
    )


def _words(name: str, values: ArrayLike) -> bytes:
    import numpy as np

    array = np.asarray(values)
    # A float may have lost an address's low bits.
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TraceError(
            f"{name} is {array.dtype} of shape {array.shape}; give a flat array of integers, "
            "such as uint64"
        )
    if array.size and array.min() < 0:
        raise TraceError(
            f"{name} is negative at index {array.argmin()}; if it has wrapped around, "
            "give an array of uint64"
        )
    return array.astype(np.uint64, copy=False).tobytes()


def _flags(values: ArrayLike) -> bytes:
    import numpy as np

    array = np.asarray(values)
    if array.ndim != 1 or (array.dtype != np.bool_ and not np.isin(array, (0, 1)).all()):
        raise TraceError("is_write must be a flat array of True and False, or of 1 and 0")
    return array.astype(np.bool_, copy=False).tobytes()
