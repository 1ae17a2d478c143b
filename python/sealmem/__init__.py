"""Secure memory that you can run: memory encryption and integrity trees with real cryptography.

`replay`, `sweep`, `crash` and `check` are the commands of those names, and give their CSV as a
DataFrame. `SecureMemory` is a memory to read, write and attack. `Model` and `Scoreboard` check
hardware, and a `BlackBox` is a design of your own for `check` to attack.
"""

from ._black_box import BlackBox, Place
from ._native import (
    Fields,
    Model,
    Record,
    Scoreboard,
    SecureMemory,
    Suite,
    Wire,
    __version__,
)
from ._tables import check, crash, replay, sweep
from ._traces import Arrays
from .errors import (
    CounterExhaustedError,
    Error,
    IntegrityError,
    LockedError,
    MismatchError,
    NoRecoveryError,
    PowerFailureError,
    ResourceError,
    ResultWarning,
    SettingError,
    SweepError,
    TraceError,
    UsageError,
)

__all__ = [
    "Arrays",
    "BlackBox",
    "CounterExhaustedError",
    "Error",
    "Fields",
    "IntegrityError",
    "LockedError",
    "MismatchError",
    "Model",
    "NoRecoveryError",
    "Place",
    "PowerFailureError",
    "Record",
    "ResourceError",
    "ResultWarning",
    "Scoreboard",
    "SecureMemory",
    "SettingError",
    "Suite",
    "SweepError",
    "TraceError",
    "UsageError",
    "Wire",
    "__version__",
    "check",
    "crash",
    "replay",
    "sweep",
]
