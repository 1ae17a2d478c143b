"""The golden model and the scoreboard."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

import sealmem


def test_a_record_is_that_of_the_log(command: Callable[[str], str]) -> None:
    Path("trace").write_text("#sealmem 1\nW 0x40 2 beef\n")
    logged = command("steps trace --scheme sgx --machine sgx --map identity --llc off")
    record = sealmem.Model("sgx", settings={"machine": "sgx"}).write(0x40, b"\xbe\xef")
    assert json.loads(record.to_json()) == json.loads(logged.splitlines()[0])

    (advance,) = record.find("op=counter")
    assert dict(advance).items() >= {"address": 0x600_0040, "old": None, "new": 2}.items()
    advance.check("new", 2)
    with pytest.raises(sealmem.MismatchError, match=r"counter\.new: expected 0x2, actual 0x3"):
        advance.check("new", 3)
    with pytest.raises(sealmem.UsageError):
        record.find("op=conuter")


def test_the_scoreboard_checks_answers_in_any_order_and_then_memory() -> None:
    model = sealmem.Model("bmt-eager", settings={"memory.size": "2MiB"})
    board = sealmem.Scoreboard(model)
    records = [model.write(0x40, b"x" * 64), model.read(0x40), model.read(0x40)]
    for transaction, record in enumerate(records):
        board.expect(transaction, record)
    board.check_response(1, "ok", b"x" * 64)
    with pytest.raises(sealmem.MismatchError, match="response_bytes"):
        board.check_response(2, "ok", b"y" * 64)
    with pytest.raises(sealmem.MismatchError, match="outcome"):
        board.check_answered()
    board.check_response(0, "ok")

    records.append(model.flush())
    with pytest.raises(sealmem.MismatchError, match="memory"):
        board.check_flushed()
    for record in records:
        for store in record.find("op=transfer direction=write"):
            board.observe_write(store["address"], store["line_bytes"])
    board.check_flushed()


def test_the_suite_has_attacks_that_are_caught() -> None:
    model = sealmem.Model("tdx", settings={"memory.size": "2MiB"})
    assert {record.outcome for record in sealmem.Suite(model)} == {"ok", "violation"}
