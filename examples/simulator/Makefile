# After `cargo build -p sealmem-ffi`, `make` builds and runs the simulator.

LIB_DIR ?= ../../target/debug
BUILD ?= ../../target/hardware/simulator
INCLUDE ?= ../../crates/ffi/include

.PHONY: run
run: $(BUILD)/simulator
	$< none sgx bmt-lazy scue

$(BUILD)/simulator: simulator.cpp ../c/require.h $(INCLUDE)/sealmem.h $(LIB_DIR)/libsealmem_ffi.so
	mkdir -p $(BUILD)
	$(CXX) -std=c++17 -O1 -Wall -Wextra -Werror -pedantic -I../c -I$(INCLUDE) $(CXXFLAGS) -o $@ $< \
		-L$(LIB_DIR) -lsealmem_ffi -Wl,-rpath,$(abspath $(LIB_DIR))
