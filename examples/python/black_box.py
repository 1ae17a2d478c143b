"""A secure memory written in Python, and a flawed one, under the oracle's attacks."""

import hashlib
import hmac

import sealmem

LINES = 4
KEY = b"fixed, so that every run is the same"


class OnChipCounters(sealmem.BlackBox):
    """Counter mode and a MAC for each line. The counters stay on chip, so it needs no tree."""

    size = 64 * LINES

    def __init__(self, wire: sealmem.Wire) -> None:
        super().__init__(wire)
        self.counters = [0] * LINES
        self.is_locked = False

    def mac(self, address: int, counter: int, ciphertext: bytes) -> bytes:
        return hmac.digest(KEY, b"mac %d %d " % (address, counter) + ciphertext, "sha512")

    def apply_pad(self, address: int, counter: int, text: bytes) -> bytes:
        pad = hashlib.sha512(KEY + b"pad %d %d" % (address, counter)).digest()
        return (int.from_bytes(text, "big") ^ int.from_bytes(pad, "big")).to_bytes(64, "big")

    def require(self, holds: bool) -> None:
        self.is_locked |= not holds
        if self.is_locked:
            raise sealmem.IntegrityError("a MAC did not match")

    def read(self, address: int) -> bytes:
        counter = self.counters[address // 64]
        if counter == 0:
            self.require(True)
            return bytes(64)
        ciphertext = self.wire.read(address)
        self.require(self.wire.read(self.size + address) == self.mac(address, counter, ciphertext))
        return self.apply_pad(address, counter, ciphertext)

    def write(self, address: int, line: bytes) -> None:
        self.require(True)
        self.counters[address // 64] += 1
        counter = self.counters[address // 64]
        ciphertext = self.apply_pad(address, counter, line)
        self.wire.write(address, ciphertext, counter)
        self.wire.write(self.size + address, self.mac(address, counter, ciphertext))

    def flush(self) -> None:
        self.require(True)

    def locate(self, address: int) -> list[sealmem.Place]:
        return [sealmem.Place("mac", self.size + address)]


class MacWithoutCounter(OnChipCounters):
    """Its MAC leaves out the counter, so an old line and its old MAC still match."""

    def mac(self, address: int, counter: int, ciphertext: bytes) -> bytes:
        return super().mac(address, 0, ciphertext)


if __name__ == "__main__":
    frame = sealmem.check([OnChipCounters, MacWithoutCounter], cases=100, depth=2)
    print(frame.pivot(index="property", columns="scheme", values="verdict"))
    print(frame.attrs["report"])
