"""SecureMemory."""

import pytest

import sealmem

SECRET = b"attack at dawn"


def holding_secret(scheme: str) -> sealmem.SecureMemory:
    memory = sealmem.SecureMemory(scheme, 1 << 20)
    memory.write(0x1000, SECRET)
    return memory


def test_it_reads_what_it_has_encrypted() -> None:
    memory = holding_secret("sgx")
    assert memory.read(0x1000, 14) == SECRET
    assert SECRET not in memory.peek(0x1000)
    assert memory.peek(0x1000) != holding_secret("sgx").peek(0x1000)


def test_given_keys_fix_the_ciphertext() -> None:
    keys = (b"e" * 16, b"m" * 16, b"h" * 64)
    twins = [sealmem.SecureMemory("sgx", "1MiB", keys=keys) for _ in range(2)]
    for memory in twins:
        memory.write(0, memoryview(SECRET))
    assert twins[0].peek(0) == twins[1].peek(0) != bytes(64)


def test_tampering_raises_and_then_locks() -> None:
    memory = holding_secret("sgx")
    memory.poke(0x1000, bytes(64))
    with pytest.raises(sealmem.IntegrityError, match="0x1000"):
        memory.read(0x1000, 1)
    with pytest.raises(sealmem.LockedError):
        memory.read(0, 1)


def test_only_a_persistent_scheme_comes_back_from_a_crash() -> None:
    persistent, volatile = holding_secret("scue"), holding_secret("sgx")
    persistent.crash()
    with pytest.raises(sealmem.UsageError, match="power is off"):
        persistent.read(0x1000, 14)
    persistent.recover()
    assert persistent.read(0x1000, 14) == SECRET
    volatile.crash()
    with pytest.raises(sealmem.NoRecoveryError):
        volatile.recover()


def test_a_bad_call_changes_nothing() -> None:
    memory = holding_secret("sgx")
    for call in (
        lambda: memory.write((1 << 20) - 1, b"ab"),
        lambda: memory.read(0, 1 << 60),
        lambda: memory.poke(0x1001, bytes(64)),
        lambda: memory.poke(0x1000, b"short"),
        memory.recover,
    ):
        with pytest.raises(sealmem.UsageError):
            call()
    assert memory.read(0x1000, 14) == SECRET
