"""replay, sweep, crash and check give the tables of the command."""

import io
import json
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sealmem

Command = Callable[[str], str]
ENDLESS = {"workload.footprint": "1MiB", "limit": "1000000M"}
ENDLESS_PLAN = {"traces": "workload:random", "schemes": "sgx", "settings": ENDLESS}
PLAN = """
traces = ["workload:zipf"]
schemes = ["none", "sgx"]
settings.limit = 500
vary.metadata_cache.ways = [2, 4]
"""


def assert_same(frame: pd.DataFrame, csv: str) -> None:
    expected = pd.read_csv(io.StringIO(csv), keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(frame, expected)


def test_replay(command: Command) -> None:
    frame = sealmem.replay(
        ["workload:zipf", "workload:random"],
        ["none", "sgx"],
        machine="pcm",
        size=1 << 30,
        limit="2k",
        settings={"metadata_cache": {"size": "8KiB"}, "core.speculative": True},
    )
    flags = "--machine pcm --size 1073741824 --limit 2k --csv"
    keys = "--set metadata_cache.size=8KiB --set core.speculative=true"
    sources = "workload:zipf workload:random"
    assert_same(frame, command(f"replay {sources} --scheme none,sgx {flags} {keys}"))
    assert "slowdown" in frame.attrs["report"]


def test_crash(command: Command) -> None:
    frame = sealmem.crash("workload:queue", "scue,bmt-lazy", limit=100, points=20, tamper=True)
    flags = "--scheme scue,bmt-lazy --limit 100 --points 20 --tamper --csv"
    assert_same(frame, command(f"crash workload:queue {flags}"))
    assert frame.passed.tolist() == [True, False]
    assert frame.attrs["report"].count("It first fails at point") == 1


def test_check(command: Command) -> None:
    frame = sealmem.check("mac-only", cases=20, depth=2, save="found")
    assert_same(frame, command("check --scheme mac-only --cases 20 --depth 2 --save found --csv"))
    by_property = frame.set_index("property")
    assert by_property.verdict["crash"] == "n/a"
    assert Path(by_property.counterexample["replay"]).is_file()


def test_a_proof_is_a_column_for_the_properties_that_it_covers() -> None:
    proofs = sealmem.check("none", cases=5, depth=1, prove=True).set_index("property").proof
    assert proofs.dropna().to_dict() == {"correct": "proved"}


def test_a_sweep_shares_its_folder_with_the_command(command: Command) -> None:
    Path("plan.toml").write_text(PLAN)
    frame = sealmem.sweep("plan.toml", "out")
    assert "4 kept from before" in command("sweep run plan.toml --out out")
    assert_same(frame, command("sweep merge out --csv"))

    plan = {
        "traces": [Path("workload:zipf")],
        "schemes": ("none", "sgx"),
        "settings": {"limit": np.int64(500)},
        "vary": {"metadata_cache.ways": 2 ** np.arange(1, 3)},
    }
    pd.testing.assert_frame_equal(sealmem.sweep(plan), frame)


def test_a_sweep_that_lacks_a_run_raises_and_keeps_the_others() -> None:
    plan = {"traces": ["workload:zipf", "gone"], "schemes": ["none"], "settings": {"limit": 50}}
    with pytest.raises(sealmem.SweepError, match="gone") as raised:
        sealmem.sweep(plan)
    assert raised.value.frame.trace.tolist() == ["workload:zipf"]


def test_a_sweep_warns_as_a_replay_does() -> None:
    with pytest.warns(sealmem.ResultWarning, match="never filled"):
        sealmem.sweep({"traces": "workload:zipf", "schemes": "sgx", "settings": {"limit": 50}})


def test_any_collection_of_names_and_a_whole_float_will_do() -> None:
    frame = sealmem.replay("workload:zipf", {"none", "sgx"}, limit=1e2)
    assert frame.set_index("scheme").records.to_dict() == {"none": 100, "sgx": 100}
    assert sealmem.check(np.array(["none", "xts"]), cases=1e1, depth=1).scheme.nunique() == 2


def test_the_command_starts_itself_as_a_worker(command: Command) -> None:
    assert json.loads(command("forest bench --sizes 4KiB --rounds 1 --json"))["rows"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: sealmem.replay("workload:zipf", "sxg"), sealmem.SettingError, "sgx"),
        (lambda: sealmem.replay("workload:zipf", limt=5), TypeError, "limt"),
        (lambda: sealmem.replay("gone.gz"), sealmem.TraceError, "gone.gz"),
        (lambda: sealmem.replay("workload:zipf", config="gone"), sealmem.SettingError, "gone"),
        (lambda: sealmem.crash("workload:zipf", max_memory=4096), sealmem.ResourceError, "budget"),
        (lambda: sealmem.check(cases=-1), sealmem.SettingError, "whole number"),
        (lambda: sealmem.check(save="/dev/null/x"), sealmem.ResourceError, "/dev/null/x"),
        (lambda: sealmem.sweep(ENDLESS_PLAN, baseline="sxg"), sealmem.SettingError, "sxg"),
        (lambda: sealmem.check([]), sealmem.SettingError, "empty"),
        (lambda: sealmem.check(int), sealmem.UsageError, "BlackBox"),
    ],
)
def test_errors_can_be_told_apart(
    call: Callable[[], object], error: type[Exception], words: str
) -> None:
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: sealmem.replay("workload:random", settings=ENDLESS),
        lambda: sealmem.sweep(ENDLESS_PLAN),
        lambda: sealmem.crash("workload:random", limit="20k", long_way=True),
        lambda: sealmem.check("sgx", cases=10**12),
    ],
)
def test_another_thread_runs_meanwhile_and_ctrl_c_ends_the_work(call: Callable[[], object]) -> None:
    # The timer's thread needs the GIL to send its signal.
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        call()

    def is_idle() -> bool:
        before = time.process_time()
        time.sleep(0.2)
        return time.process_time() - before < 0.01

    assert any(is_idle() for _ in range(100))
