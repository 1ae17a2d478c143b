"""The Python in the manual and the examples runs."""

import re
import runpy
from pathlib import Path

import pytest


def test_the_manuals_code(repository: Path) -> None:
    page = (repository / "docs/python.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert blocks
    Path("gnugo.trace.xz").symlink_to(repository / "examples/gnugo.trace.xz")
    exec("\n".join(blocks), {})


def test_the_tutorial(repository: Path, capsys: pytest.CaptureFixture[str]) -> None:
    names = runpy.run_path(str(repository / "examples/python/tutorial.py"))
    assert names["crashes"].recovered.tolist() == [402, 3]
    assert "integrity violation at address 0x1000" in capsys.readouterr().out
