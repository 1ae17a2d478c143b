"""Designs in Python, under the oracle."""

import os
import runpy
import signal
from pathlib import Path

import pytest

import sealmem


class Plain(sealmem.BlackBox):
    """It protects nothing, and so has nothing to lose in a crash."""

    size = 128
    claims = ("correct", "crash")

    def read(self, address: int) -> bytes:
        return self.wire.read(address)

    def write(self, address: int, line: bytes) -> None:
        self.wire.write(address, line)

    def locate(self, address: int) -> list[sealmem.Place]:
        return []

    def recover(self) -> None:
        pass


def test_the_examples_flaw_is_found_and_its_sound_design_holds(repository: Path) -> None:
    example = runpy.run_path(str(repository / "examples/python/black_box.py"), run_name="__main__")
    frame = example["frame"].set_index(["scheme", "property"])
    assert frame.passed["OnChipCounters"].all()
    assert frame.verdict["MacWithoutCounter", "replay"] == "broken"
    assert frame.verdict["MacWithoutCounter", "spoof"] == "holds"


def test_a_design_has_its_own_claims_beside_a_schemes() -> None:
    frame = sealmem.check(["none", Plain], cases=30, depth=2)
    assert frame.scheme.unique().tolist() == ["none", "Plain"]
    plain = frame[frame.scheme == "Plain"].set_index("property")
    assert plain.verdict[plain.claimed].to_dict() == {"correct": "holds", "crash": "holds"}
    assert plain.verdict["spoof"] == "broken"


@pytest.mark.parametrize("method", ["__init__", "read", "write", "locate", "crash"])
def test_a_bug_in_a_design_is_raised_and_is_no_verdict(method: str) -> None:
    buggy = type("Buggy", (Plain,), {method: lambda *_: 1 // 0})
    with pytest.raises(ZeroDivisionError):
        sealmem.check(buggy, cases=30, depth=2)


@pytest.mark.parametrize(
    "flaw", [{"size": 0}, {"locate": lambda *_: [sealmem.Place("mac", 128, 60, 68)]}]
)
def test_an_impossible_declaration_is_refused(flaw: dict[str, object]) -> None:
    with pytest.raises(sealmem.UsageError, match="64 bytes"):
        sealmem.check(type("Flawed", (Plain,), flaw), cases=30, depth=2)


def test_ctrl_c_reaches_a_design_that_is_stuck() -> None:
    class Stuck(Plain):
        def read(self, address: int) -> bytes:
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pass

    with pytest.raises(KeyboardInterrupt) as raised:
        sealmem.check(Stuck)
    assert raised.traceback[-1].name == "read"


def test_a_wire_that_outlives_its_run_is_refused() -> None:
    wires: list[sealmem.Wire] = []

    class Keeper(Plain):
        def flush(self) -> None:
            wires.append(self.wire)

    sealmem.check(Keeper, cases=10, depth=1)
    with pytest.raises(sealmem.UsageError, match="own run"):
        wires[0].read(0)
