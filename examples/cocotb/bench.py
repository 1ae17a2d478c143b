"""Checks the block in ../rtl/mee_metadata.sv against the golden model, under cocotb.

Run it with `python bench.py [RTL]`. It uses Icarus Verilog, or the simulator that SIM names.
"""

import os
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

import sealmem

DATA_LINES = 96 * 1024 * 1024 // 64
ROOT_LEVEL = 4
COUNTER_BITS = 56
# The model's records have None for the counter of a line that was never written.
NEVER_WRITTEN = 1


class Bench:
    """Feeds the block from each record, and checks its outputs against that record's fields."""

    def __init__(self, dut: Any) -> None:  # noqa: ANN401 - cocotb finds the signals at run time
        self.dut = dut
        self.model = sealmem.Model("sgx", settings={"machine": "sgx"})
        self.feedbacks = 0
        self.packed_counter_bits = 0
        self.mapped_slots: set[tuple[int, int]] = set()

    async def tick(self) -> None:
        for level in (0, 1):
            self.dut.clk.value = level
            await Timer(1, "step")

    async def check_increment(self, advance: sealmem.Fields) -> None:
        old = advance["old"] or NEVER_WRITTEN
        self.dut.counter.value = old
        await self.tick()
        advance.check("new", int(self.dut.next_counter.value))
        self.feedbacks += old >> (COUNTER_BITS - 1)

    async def check_place(self, advance: sealmem.Fields) -> None:
        self.dut.level.value = advance["level"]
        await self.tick()
        advance.check("address", int(self.dut.node_address.value))
        advance.check("slot", int(self.dut.node_slot.value))
        self.mapped_slots.add((advance["level"], advance["slot"]))

    async def check_packing(self, record: sealmem.Record, tagging: sealmem.Fields) -> None:
        """A node is tagged, and then stored."""
        counters = 0
        for word in range(8):
            counter = int.from_bytes(tagging["line_bytes"][8 * word :][:7], "little")
            counters |= counter << (COUNTER_BITS * word)
        self.dut.counters.value = counters
        self.dut.tag.value = tagging["tag"]
        await self.tick()
        (store,) = record.find(f"op=transfer direction=write address={tagging['address']}")
        store.check("line_bytes", int(self.dut.packed_line.value).to_bytes(64, "little"))
        self.packed_counter_bits |= counters

    async def check_tag_place(self, write: sealmem.Record) -> None:
        """A write's tag goes to its word of the line of tags."""
        await self.tick()
        (store,) = write.find("op=transfer direction=write role=mac")
        (tagging,) = write.find("op=tag direction=write role=data")
        store.check("address", int(self.dut.tags_address.value))
        word = store["line_bytes"][8 * int(self.dut.tags_slot.value) :][:8]
        tagging.check("tag", int.from_bytes(word, "little"))

    async def write_and_flush(self, line: int) -> None:
        """Together these advance one counter on each level."""
        self.dut.data_line.value = line
        write = self.model.write(64 * line, random.randbytes(64))
        await self.check_tag_place(write)
        for record in (write, self.model.flush()):
            for advance in record.find("op=counter"):
                await self.check_increment(advance)
                await self.check_place(advance)
            for tagging in record.find("op=tag direction=write role=tree"):
                await self.check_packing(record, tagging)


@cocotb.test()
async def agrees_with_the_model(dut: Any) -> None:  # noqa: ANN401
    bench = Bench(dut)
    # A counter needs 55 increments to set each of its bits, and one more for its feedback to show.
    for _ in range(60):
        for slot in range(8):
            await bench.write_and_flush(DATA_LINES - 8 + slot)
    for _ in range(200):
        await bench.write_and_flush(random.randrange(DATA_LINES))

    assert bench.feedbacks > 0, "the stimulus missed the feedback"
    assert bench.packed_counter_bits.bit_count() == 8 * COUNTER_BITS, "a bit was never packed"
    assert len(bench.mapped_slots) == 8 * (ROOT_LEVEL + 1), "the stimulus missed a slot"


def main() -> int:
    here = Path(__file__).resolve()
    rtl = Path(sys.argv[1]) if sys.argv[1:] else here.parents[1] / "rtl" / "mee_metadata.sv"
    runner = get_runner(os.environ.get("SIM", "icarus"))
    with tempfile.TemporaryDirectory() as build:
        runner.build(sources=[rtl.resolve()], hdl_toplevel="mee_metadata", build_dir=build)
        results = runner.test(test_module=here.stem, hdl_toplevel="mee_metadata", seed=1)
        tests, failures = get_results(results)
    return 0 if tests > 0 and failures == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
