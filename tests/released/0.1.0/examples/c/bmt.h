// The design under test: a Bonsai Merkle tree over the counter blocks of 2 MiB, with no cache.

#ifndef BMT_H
#define BMT_H

#include <stdbool.h>
#include <stdint.h>

enum { BMT_LEAVES = 512 };

typedef struct {
    uint8_t root[64];
    // Its way to untrusted memory.
    void (*read)(uint64_t address, uint8_t line[64]);
    void (*write)(uint64_t address, const uint8_t line[64]);
} Bmt;

// Each returns false if a node does not match its parent.
bool bmt_verify(const Bmt *tree, uint64_t leaf, uint8_t block[64]);
bool bmt_update(Bmt *tree, uint64_t leaf, const uint8_t block[64]);

#endif
