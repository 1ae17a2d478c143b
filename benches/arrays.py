"""Times a replay from numpy arrays beside the command on the same accesses.

Run it as `python benches/arrays.py target/release/sealmem`, with the package installed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import sealmem

ACCESSES = 2_000_000
ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(command: str, name: str, lines: np.ndarray, folder: Path) -> None:
    addresses = 64 * lines
    writes = np.random.default_rng(1).random(ACCESSES) < 0.3
    trace = folder / f"{name}.trace"
    with trace.open("w") as file:
        for address, is_write in zip(addresses.tolist(), writes.tolist(), strict=True):
            file.write(f"{address:#x} {'W' if is_write else 'R'}\n")

    def from_file() -> bytes:
        return subprocess.run([command, "replay", trace, "--csv"], capture_output=True).stdout

    cycles = sealmem.replay((addresses, writes)).cycles[0]
    if f",{cycles},".encode() not in from_file():
        sys.exit("the command and the arrays disagree")
    ratios = [
        seconds(from_file) / seconds(lambda: sealmem.replay((addresses, writes)))
        for _ in range(ROUNDS)
    ]
    print(
        f"{name}: arrays run at {statistics.median(ratios):.2f} of the command's speed "
        f"({min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} rounds)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        random_lines = np.random.default_rng(0).integers(0, 1 << 20, ACCESSES)
        compare(sys.argv[1], "sequential", np.arange(ACCESSES), Path(scratch))
        compare(sys.argv[1], "random", random_lines, Path(scratch))
