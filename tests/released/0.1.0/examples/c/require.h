// Stops at the first call whose status is not the one that was wanted.

#ifndef REQUIRE_H
#define REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#include "sealmem.h"

#define REQUIRE_STATUS(wanted, call) require_status(wanted, call, __FILE__, __LINE__)
#define REQUIRE(call) REQUIRE_STATUS(SEALMEM_OK, call)

static inline void require_status(int32_t wanted, int32_t status, const char *file, int line) {
    if (status != wanted) {
        const char *why = status == SEALMEM_OK ? "it should have failed" : sealmem_last_error();
        fprintf(stderr, "%s:%d: %s\n", file, line, why);
        exit(EXIT_FAILURE);
    }
}

#endif
