# After `cargo build -p sealmem-ffi`, `make` builds the engine and plays the generated suite on it. It needs Verilator 5.

LIB_DIR ?= ../../../target/debug
BUILD ?= ../../../target/hardware/engine
RTL ?= mee.sv

SOURCES := ../../../crates/ffi/include/sealmem_pkg.sv mee_crypto.sv $(RTL) bench.sv
LIBRARY := -L$(abspath $(LIB_DIR)) -lsealmem_ffi -Wl,-rpath,$(abspath $(LIB_DIR))

# Unrolled, the rounds of AES would take longer to compile than to run. Verilator's own objects never change.
.PHONY: run
run:
	mkdir -p $(BUILD)
	verilator -Wall --timing --assert --unroll-count 5 --top-module bench --cc --exe --main --Mdir $(BUILD) \
		-LDFLAGS '$(LIBRARY)' $(SOURCES)
	$(MAKE) -s -C $(BUILD) -f Vbench.mk OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0 \
		$(addprefix --old-file=,$(notdir $(wildcard $(BUILD)/verilated*.o)))
	$(BUILD)/Vbench +config=../../openmpe.toml
