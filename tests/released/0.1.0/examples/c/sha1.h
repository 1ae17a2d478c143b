// SHA-1 (FIPS 180-4) of the 80 bytes that a node's hash is of.

#ifndef SHA1_H
#define SHA1_H

#include <stdint.h>
#include <string.h>

enum { SHA1_MESSAGE_BYTES = 80, SHA1_DIGEST_BYTES = 20 };

static inline uint32_t sha1_rotate(uint32_t word, int bits) {
    return word << bits | word >> (32 - bits);
}

static inline void sha1_block(uint32_t state[5], const uint8_t *block) {
    uint32_t w[80] = {0};
    for (int byte = 0; byte < 64; byte++) w[byte / 4] = w[byte / 4] << 8 | block[byte];
    for (int t = 16; t < 80; t++) w[t] = sha1_rotate(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);

    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (int t = 0; t < 80; t++) {
        const uint32_t mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999u
                               : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1u
                               : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdcu
                                        : (b ^ c ^ d) + 0xca62c1d6u;
        const uint32_t next = sha1_rotate(a, 5) + mixed + e + w[t];
        e = d, d = c, c = sha1_rotate(b, 30), b = a, a = next;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

static inline void sha1(const uint8_t message[SHA1_MESSAGE_BYTES], uint8_t digest[SHA1_DIGEST_BYTES]) {
    uint8_t padded[128] = {0};
    memcpy(padded, message, SHA1_MESSAGE_BYTES);
    padded[SHA1_MESSAGE_BYTES] = 0x80;
    padded[126] = 8 * SHA1_MESSAGE_BYTES / 256;
    padded[127] = 8 * SHA1_MESSAGE_BYTES % 256;

    uint32_t state[5] = {0x67452301u, 0xefcdab89u, 0x98badcfeu, 0x10325476u, 0xc3d2e1f0u};
    sha1_block(state, padded);
    sha1_block(state, padded + 64);
    for (int byte = 0; byte < SHA1_DIGEST_BYTES; byte++) {
        digest[byte] = (uint8_t)(state[byte / 4] >> (24 - 8 * (byte % 4)));
    }
}

#endif
