import signal
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def hears_ctrl_c() -> None:
    """A shell's background job ignores SIGINT, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def repository() -> Path:
    return Path(__file__).parents[2]


@pytest.fixture
def command() -> Callable[[str], str]:
    """Runs the command that was installed with the package, and gives what it printed."""

    def run(line: str) -> str:
        program = Path(sysconfig.get_path("scripts"), "sealmem")
        ran = subprocess.run([program, *line.split()], capture_output=True, text=True, timeout=120)
        assert ran.returncode in (0, 1), ran.stderr
        return ran.stdout

    return run
