"""The exceptions. Each is an `Error`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Error(Exception):
    """The base of all of sealmem's exceptions."""


class SettingError(Error, ValueError):
    """A scheme, a setting, a key or a sweep's plan cannot work."""


class TraceError(Error, ValueError):
    """A trace cannot be read, or does not fit the memory."""


class UsageError(Error, ValueError):
    """A call means nothing to this object, as with an address outside it. Nothing has changed."""


class ResourceError(Error):
    """The host has no memory, thread or disk to spare, or the budget `max_memory` is spent."""


class IntegrityError(Error):
    """Memory was altered, moved or replayed. The memory is now locked."""


class CounterExhaustedError(Error):
    """A counter has no fresh value left. The memory is now locked."""


class LockedError(Error):
    """An earlier failure locked the memory, or a crash has left it read-only."""


class NoRecoveryError(Error):
    """The scheme cannot come back from a power cut."""


class PowerFailureError(Error):
    """The oracle has cut the power inside a call of a `BlackBox`."""


class MismatchError(Error, AssertionError):
    """The design under test differs from the golden model."""


class SweepError(Error):
    """Some runs of a sweep gave no result. `frame` has the others."""

    frame: pd.DataFrame


class ResultWarning(UserWarning):
    """The figures may mislead, as when a trace is too short or may have been misread."""
