// The tree of bmt.h, as docs/trees.md defines it. It knows nothing of the model.

#include "bmt.h"

#include <string.h>

#include "sha1.h"

enum { ARITY = 8, HASH_BYTES = 64 / ARITY, ROOT_LEVEL = 3, DATA_BYTES = 2 << 20 };

static const uint8_t NEVER_WRITTEN[HASH_BYTES] = {0};

// The nodes above one leaf, and last the root.
typedef uint8_t Path[ROOT_LEVEL + 1][64];

static uint64_t index_on(int level, uint64_t leaf) {
    return leaf >> 3 * level;
}

// The levels follow the data and its tags.
static uint64_t address_on(int level, uint64_t leaf) {
    uint64_t first = DATA_BYTES + DATA_BYTES / 8;
    for (int below = 0; below < level; below++) first += 64 * index_on(below, BMT_LEAVES);
    return first + 64 * index_on(level, leaf);
}

static uint8_t *slot_above(int level, uint64_t leaf, Path path) {
    return path[level + 1] + HASH_BYTES * (index_on(level, leaf) % ARITY);
}

static void hash_node(uint64_t address, const uint8_t node[64], uint8_t hash[HASH_BYTES]) {
    const uint64_t line_number = address / 64;
    uint8_t message[SHA1_MESSAGE_BYTES] = {0}, digest[SHA1_DIGEST_BYTES];
    memcpy(message, node, 64);
    for (int byte = 0; byte < 8; byte++) message[64 + byte] = (uint8_t)(line_number >> 8 * byte);
    sha1(message, digest);
    memcpy(hash, digest, HASH_BYTES);
    if (memcmp(hash, NEVER_WRITTEN, HASH_BYTES) == 0) hash[0] = 1;
}

// Fetches and verifies from the root down to `lowest`.
static bool fetch_path(const Bmt *tree, uint64_t leaf, int lowest, Path path) {
    memcpy(path[ROOT_LEVEL], tree->root, 64);
    for (int level = ROOT_LEVEL - 1; level >= lowest; level--) {
        const uint8_t *slot = slot_above(level, leaf, path);
        uint8_t hash[HASH_BYTES];
        tree->read(address_on(level, leaf), path[level]);
        hash_node(address_on(level, leaf), path[level], hash);
        if (memcmp(slot, NEVER_WRITTEN, HASH_BYTES) == 0) {
            memset(path[level], 0, 64);
        } else if (memcmp(slot, hash, HASH_BYTES) != 0) {
            return false;
        }
    }
    return true;
}

bool bmt_verify(const Bmt *tree, uint64_t leaf, uint8_t block[64]) {
    Path path;
    if (!fetch_path(tree, leaf, 0, path)) return false;
    memcpy(block, path[0], 64);
    return true;
}

bool bmt_update(Bmt *tree, uint64_t leaf, const uint8_t block[64]) {
    Path path;
    if (!fetch_path(tree, leaf, 1, path)) return false;
    memcpy(path[0], block, 64);
    for (int level = 0; level < ROOT_LEVEL; level++) {
        hash_node(address_on(level, leaf), path[level], slot_above(level, leaf, path));
        tree->write(address_on(level, leaf), path[level]);
    }
    memcpy(tree->root, path[ROOT_LEVEL], 64);
    return true;
}
