"""The tutorial in Python: from a trace to a sweep, a crash, an attack and tampering by hand."""

import numpy as np

import sealmem

# Replay a trace. This one is two arrays, and a path or a DataFrame would do as well.
generator = np.random.default_rng(0)
addresses = 64 * (generator.zipf(1.2, 20_000) * 2_654_435_761 % (1 << 20))
is_write = generator.random(20_000) < 0.3
runs = sealmem.replay((addresses, is_write), ["none", "sgx", "hmt", "scue"], machine="sgx")
print(runs[["scheme", "slowdown", "amplification", "violations", "mismatches"]], end="\n\n")

# Sweep a setting.
plan = {
    "traces": ["workload:zipf"],
    "schemes": ["none", "hmt", "scue"],
    "settings": {"limit": "20k"},
    "vary": {"metadata_cache.size": ["4KiB", "64KiB"]},
}
swept = sealmem.sweep(plan)
times = swept.pivot(index="metadata_cache.size", columns="scheme", values="relative_cycles")
print(times, end="\n\n")

# Cut the power at every point.
crashes = sealmem.crash("workload:queue", ["scue", "bmt-lazy"], limit=500)
print(crashes[["scheme", "points", "recovered", "false_alarm"]], end="\n\n")

# Attack.
verdicts = sealmem.check(["hmt", "hmt-paper"], cases=300)
print(verdicts.pivot(index="property", columns="scheme", values="verdict"), end="\n\n")

# Be the adversary yourself, and put an old ciphertext back.
memory = sealmem.SecureMemory("sgx", 1 << 20)
memory.write(0x1000, b"balance: 100")
yesterday = memory.peek(0x1000)
memory.write(0x1000, b"balance:   0")
memory.poke(0x1000, yesterday)
try:
    memory.read(0x1000, 12)
except sealmem.IntegrityError as error:
    print(error)
