# After `cargo build -p sealmem-ffi`, `make` builds and runs both examples.

LIB_DIR ?= ../../target/debug
BUILD ?= ../../target/hardware/c
BMT ?= bmt.c

INCLUDE ?= ../../crates/ffi/include
HEADERS := $(wildcard *.h) $(INCLUDE)/sealmem.h
COMPILE := $(CC) -std=c99 -O1 -Wall -Wextra -Werror -pedantic -I. -I$(INCLUDE) $(CFLAGS)

.PHONY: all step check_bmt
all: step check_bmt

step: $(BUILD)/step
	$< $(BUILD)/step.jsonl

check_bmt: $(BUILD)/check_bmt
	$<

# One is linked with the static library, and the other with the shared one.
$(BUILD)/step: step.c $(HEADERS) $(LIB_DIR)/libsealmem_ffi.a | $(BUILD)
	$(COMPILE) -o $@ $< $(LIB_DIR)/libsealmem_ffi.a -lpthread -ldl -lm

$(BUILD)/check_bmt: check_bmt.c $(BMT) $(HEADERS) $(LIB_DIR)/libsealmem_ffi.so | $(BUILD)
	$(COMPILE) -o $@ $< $(BMT) -L$(LIB_DIR) -lsealmem_ffi -Wl,-rpath,$(abspath $(LIB_DIR))

$(BUILD):
	mkdir -p $@
