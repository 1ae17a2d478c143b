# After `cargo build -p sealmem-ffi`, `make` lints, builds and runs the bench. It needs Verilator 5.

LIB_DIR ?= ../../target/debug
BUILD ?= ../../target/hardware/rtl
RTL ?= mee_metadata.sv

SOURCES := ../../crates/ffi/include/sealmem_pkg.sv $(RTL) bench.sv
VERILATE := verilator -Wall --timing --assert --top-module bench
LIBRARY := -L$(abspath $(LIB_DIR)) -lsealmem_ffi -Wl,-rpath,$(abspath $(LIB_DIR))

.PHONY: all lint run
all: lint run

lint:
	$(VERILATE) --lint-only $(SOURCES)

# The run is so short that optimising it would take longer, and one C++ file compiles sooner than many. Verilator's own
# objects never change, so a second RTL in the same BUILD does not compile them again.
run:
	mkdir -p $(BUILD)
	$(VERILATE) --cc --exe --main --Mdir $(BUILD) -LDFLAGS '$(LIBRARY)' $(SOURCES)
	$(MAKE) -s -C $(BUILD) -f Vbench.mk OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0 \
		$(addprefix --old-file=,$(notdir $(wildcard $(BUILD)/verilated*.o)))
	$(BUILD)/Vbench $(ARGS)
