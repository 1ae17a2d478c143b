// Steps Intel's MEE through a write, a read and an attack, and prints what crosses the bus.
//
//     step [LOG.jsonl]

#include <inttypes.h>

#include "require.h"

static SealmemModel *make_model(void) {
    uint8_t key[64];
    for (int byte = 0; byte < 64; byte++) key[byte] = (uint8_t)(73 * byte + 5);

    SealmemConfig *config;
    REQUIRE(sealmem_config_new("sgx", &config));
    REQUIRE(sealmem_config_set(config, "machine=sgx"));
    REQUIRE(sealmem_config_key(config, "k_enc", key, 16));
    REQUIRE(sealmem_config_key(config, "k_mac", key + 16, 16));
    REQUIRE(sealmem_config_key(config, "k_hash", key, 64));

    SealmemModel *model;
    REQUIRE(sealmem_model_new(config, &model));
    REQUIRE(sealmem_config_free(config));
    return model;
}

// Moves `at` on to the next such operation. Only SEALMEM_ABSENT may end a loop, or a slip in the query would.
static int found(const SealmemModel *model, const char *query, uint32_t *at) {
    const int32_t status = sealmem_find(model, query, *at, at);
    if (status != SEALMEM_ABSENT) REQUIRE(status);
    return status == SEALMEM_OK;
}

static void print_transfers(const SealmemModel *model) {
    const char *text;
    REQUIRE(sealmem_get_text(model, SEALMEM_RECORD, "request", &text));
    printf("%s\n", text);
    for (uint32_t at = 0; found(model, "op=transfer", &at); at++) {
        uint64_t address, level;
        REQUIRE(sealmem_get_number(model, at, "address", &address));
        REQUIRE(sealmem_get_text(model, at, "direction", &text));
        printf("  %-5s 0x%07" PRIx64, text, address);
        REQUIRE(sealmem_get_text(model, at, "role", &text));
        printf(" %s", text);
        if (sealmem_get_number(model, at, "level", &level) == SEALMEM_OK) printf(" %" PRIu64, level);
        printf("\n");
    }
}

int main(int argc, char **argv) {
    if (sealmem_abi_version() < SEALMEM_ABI_VERSION) {
        fprintf(stderr, "the library is older than its header\n");
        return EXIT_FAILURE;
    }
    SealmemModel *model = make_model();
    if (argc > 1) REQUIRE(sealmem_log(model, argv[1]));

    const uint64_t address = 0x1040;
    uint8_t plaintext[64] = "attack at dawn", line[64], pad[64];
    REQUIRE(sealmem_write(model, address, plaintext, 64));
    print_transfers(model);

    // What the back door finds in memory is the plaintext under the pad of that write.
    uint32_t at;
    REQUIRE(sealmem_find(model, "op=pad direction=write", 0, &at));
    REQUIRE(sealmem_check_number(model, at, "counter", 2));
    REQUIRE(sealmem_get_bytes(model, at, "pad_bytes", pad, 64));
    REQUIRE(sealmem_peek(model, address, line, 64));
    for (int byte = 0; byte < 64; byte++) line[byte] ^= pad[byte];
    REQUIRE(sealmem_check_bytes(model, SEALMEM_RECORD, "data_bytes", line, 64));

    REQUIRE(sealmem_flush(model));
    print_transfers(model);
    REQUIRE(sealmem_read(model, address, line, 64));
    REQUIRE(sealmem_check_bytes(model, SEALMEM_RECORD, "response_bytes", plaintext, 64));
    print_transfers(model);

    REQUIRE(sealmem_peek(model, address, line, 64));
    line[0] ^= 1;
    REQUIRE(sealmem_poke(model, address, line, 64));
    REQUIRE_STATUS(SEALMEM_VIOLATION, sealmem_read(model, address, line, 64));
    printf("after a flipped bit: %s\n", sealmem_last_error());
    REQUIRE_STATUS(SEALMEM_LOCKED, sealmem_write(model, 0, plaintext, 64));

    REQUIRE(sealmem_model_free(model));
    return EXIT_SUCCESS;
}
