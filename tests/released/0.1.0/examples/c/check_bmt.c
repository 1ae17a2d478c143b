// Checks the tree of bmt.c with the scoreboard. The model caches nodes and stores them late, and the
// design does neither, so their transfers have little in common.

#include <string.h>

#include "bmt.h"
#include "require.h"

enum { REQUESTS = 2000, MEMORY_BYTES = 4 << 20 };

static SealmemModel *model;
static SealmemScoreboard *scoreboard;
static uint8_t memory[MEMORY_BYTES];

static void read_memory(uint64_t address, uint8_t line[64]) {
    memcpy(line, &memory[address % MEMORY_BYTES], 64);
}

static void write_memory(uint64_t address, const uint8_t line[64]) {
    memcpy(&memory[address % MEMORY_BYTES], line, 64);
    REQUIRE(sealmem_observe_write(scoreboard, address, line, 64));
}

static Bmt design = {.read = read_memory, .write = write_memory};

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

static void update(uint64_t id, uint64_t leaf) {
    uint8_t block[64];
    for (int byte = 0; byte < 64; byte++) block[byte] = (uint8_t)next_random();
    REQUIRE(sealmem_update(model, leaf, block, 64));
    REQUIRE(sealmem_expect(scoreboard, model, id));
    const int32_t outcome = bmt_update(&design, leaf, block) ? SEALMEM_OK : SEALMEM_VIOLATION;
    REQUIRE(sealmem_check_response(scoreboard, id, outcome, NULL, 0));
}

static void verify(uint64_t id, uint64_t leaf, int32_t model_outcome) {
    uint8_t expected[64], block[64] = {0};
    REQUIRE_STATUS(model_outcome, sealmem_verify(model, leaf, expected, 64));
    REQUIRE(sealmem_expect(scoreboard, model, id));
    const int32_t outcome = bmt_verify(&design, leaf, block) ? SEALMEM_OK : SEALMEM_VIOLATION;
    REQUIRE(sealmem_check_response(scoreboard, id, outcome, block, 64));
}

static void compare_state(void) {
    REQUIRE(sealmem_flush(model));
    REQUIRE(sealmem_check_flushed(scoreboard, model));
    REQUIRE(sealmem_check_root(model, 0, design.root, 64));
}

// Puts an old counter block back in both memories. The flush leaves the model no cached copy to trust.
static void replay_attack(uint64_t leaf) {
    uint64_t address;
    uint8_t old[64];
    REQUIRE(sealmem_node_address(model, 0, leaf, &address));
    read_memory(address, old);
    update(0, leaf);
    compare_state();
    write_memory(address, old);
    REQUIRE(sealmem_poke(model, address, old, 64));
    verify(0, leaf, SEALMEM_VIOLATION);
    REQUIRE(sealmem_check_answered(scoreboard));
}

int main(void) {
    SealmemConfig *config;
    REQUIRE(sealmem_config_new("hmt", &config));
    REQUIRE(sealmem_config_set(config, "machine=fpga-small"));
    REQUIRE(sealmem_config_set(config, "tree.hash=sha1"));
    REQUIRE(sealmem_tree_new(config, &model));
    REQUIRE(sealmem_scoreboard_new(&scoreboard));

    for (uint64_t id = 0; id < REQUESTS; id++) {
        const uint64_t leaf = next_random() % BMT_LEAVES;
        if (next_random() % 2) {
            update(id, leaf);
        } else {
            verify(id, leaf, SEALMEM_OK);
        }
    }
    compare_state();
    replay_attack(BMT_LEAVES - 1);
    printf("%d requests, the root, memory and a replay attack all agree with the model\n", REQUESTS);

    REQUIRE(sealmem_scoreboard_free(scoreboard));
    REQUIRE(sealmem_model_free(model));
    REQUIRE(sealmem_config_free(config));
    return EXIT_SUCCESS;
}
