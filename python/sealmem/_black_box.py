"""What the oracle needs of a design that is written in Python."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple

from ._native import Wire
from .errors import NoRecoveryError


class Place(NamedTuple):
    """Bytes `start` to `stop` of the line at `address`, which protect one line of data.

    `level` is that of a tree's node, counted from the leaves.
    """

    role: Literal["data", "mac", "tree"]
    address: int
    start: int = 0
    stop: int = 64
    level: int = 0


class BlackBox(ABC):
    """A secure memory of 64-byte lines from address 0. Give a subclass to `check`.

    The oracle makes one for each run, so each must start in the same state, with fixed keys. It
    keeps all that is untrusted in `self.wire`. A line that was never written reads as zeros.

    When a check fails, raise `IntegrityError`, and go on raising it for every later call. Any
    exception that is not one of the alarms ends the search, and is raised from `check`.
    """

    size: ClassVar[int]
    """How many bytes of data it holds. A few lines are best."""

    claims: ClassVar[Sequence[str] | None] = None
    """The properties that it promises. The default is all but `crash` and `rollback`."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire

    @abstractmethod
    def read(self, address: int) -> bytes:
        """Give the line at `address`."""

    @abstractmethod
    def write(self, address: int, line: bytes) -> None:
        """Replace the line at `address`. Returning acknowledges the write."""

    @abstractmethod
    def locate(self, address: int) -> Iterable[Place]:
        """Say where the MAC of the line at `address` is, and each node on its way to the root.

        The data is taken to be at `address` itself, unless a place has the role "data".
        """

    def flush(self) -> None:  # noqa: B027 - a design with no cache has nothing to do
        """Write back all cached metadata, and forget it."""

    def crash(self) -> None:  # noqa: B027 - nor has one with no volatile state
        """Forget all that is volatile, since the power has failed."""

    def recover(self) -> None:
        """Come back, now that the power has."""
        raise NoRecoveryError
