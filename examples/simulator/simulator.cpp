// A small simulator with an event loop of its own, and sealmem as its security engine.
//
// Its core keeps a few random requests in flight, and its memory is one bus with a fixed latency. It runs
// each scheme that is named on the command line, and prints the time against that of the first.

#include <algorithm>
#include <cinttypes>
#include <functional>
#include <queue>
#include <random>
#include <unordered_map>
#include <utility>
#include <vector>

#include "require.h"
#include "sealmem.h"

namespace {

constexpr uint64_t MEMORY_CYCLES = 100;
constexpr uint64_t BUS_CYCLES = 8;
constexpr uint64_t AES_CYCLES = 40;
constexpr uint64_t HASH_CYCLES = 80;
constexpr uint64_t LOOKUP_CYCLES = 2;

constexpr int IN_FLIGHT = 4;
constexpr int REQUESTS = 2000;
constexpr uint64_t FOOTPRINT_BYTES = 4 << 20;

class Simulator {
public:
    explicit Simulator(SealmemEngine *engine) : engine(engine) {}

    // Serves `requests` requests, and returns the cycles until the last of them was answered.
    uint64_t run(int requests) {
        const uint64_t start = now;
        transfers = 0;
        unissued = requests;
        for (int slot = 0; slot < IN_FLIGHT; slot++) {
            issue();
        }
        while (!endings.empty()) {
            const auto [cycle, id] = endings.top();
            endings.pop();
            now = cycle;
            end(id);
        }
        return last_answer - start;
    }

    // The lines that crossed its bus in the last run.
    uint64_t transfers = 0;

private:
    struct Step {
        uint32_t kind;
        // How many of the steps that it waits for have not ended.
        int waiting;
        std::vector<uint64_t> waiters;
    };
    // The cycle at which a step ends, and its id.
    using Ending = std::pair<uint64_t, uint64_t>;

    // Submits the core's next request, if it has one, and takes in its steps.
    void issue() {
        if (unissued == 0) {
            return;
        }
        unissued--;
        const uint64_t address = random() % FOOTPRINT_BYTES;
        const bool is_write = random() % 4 == 0;
        uint32_t count;
        REQUIRE(sealmem_engine_submit(engine, address, is_write, &count));
        for (uint32_t index = 0; index < count; index++) {
            add(index);
        }
    }

    void add(uint32_t index) {
        uint64_t id, awaited;
        uint32_t kind, is_critical;
        REQUIRE(sealmem_engine_step(engine, index, &id, &kind, &is_critical));
        int waiting = 0;
        for (uint32_t nth = 0; sealmem_engine_waits_for(engine, index, nth, &awaited) == SEALMEM_OK; nth++) {
            // A step that is not here any more has ended.
            if (const auto found = unfinished.find(awaited); found != unfinished.end()) {
                found->second.waiters.push_back(id);
                waiting++;
            }
        }
        unfinished[id] = Step{kind, waiting, {}};
        if (waiting == 0) {
            start(id);
        }
    }

    void start(uint64_t id) { endings.push({end_cycle(unfinished.at(id).kind), id}); }

    // When a step ends that starts now. A real host would ask sealmem_engine_line for the address, and send it
    // to its own model of memory.
    uint64_t end_cycle(uint32_t kind) {
        switch (kind) {
        case SEALMEM_STEP_READ:
            return take_bus() + MEMORY_CYCLES;
        case SEALMEM_STEP_WRITE:
            return take_bus();
        case SEALMEM_STEP_CIPHER:
            return now + AES_CYCLES;
        // This host has one latency for every tag. The Carter-Wegman tags of `sgx` really take only that of AES.
        case SEALMEM_STEP_MAC:
        case SEALMEM_STEP_HASH:
            return now + HASH_CYCLES;
        case SEALMEM_STEP_LOOKUP:
        case SEALMEM_STEP_TAG_FILL:
            return now + LOOKUP_CYCLES;
        default:
            return now;
        }
    }

    // Returns the cycle at which one more line has crossed the bus.
    uint64_t take_bus() {
        transfers++;
        bus_free = std::max(bus_free, now) + BUS_CYCLES;
        return bus_free;
    }

    void end(uint64_t id) {
        const Step step = std::move(unfinished.extract(id).mapped());
        for (const uint64_t waiter : step.waiters) {
            if (--unfinished.at(waiter).waiting == 0) {
                start(waiter);
            }
        }
        if (step.kind == SEALMEM_STEP_ANSWER) {
            last_answer = now;
            issue();
        }
    }

    SealmemEngine *engine;
    std::mt19937_64 random;
    std::unordered_map<uint64_t, Step> unfinished;
    std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
    uint64_t now = 0;
    uint64_t bus_free = 0;
    uint64_t last_answer = 0;
    int unissued = 0;
};

uint64_t counter(const SealmemEngine *engine, const char *name) {
    uint64_t value;
    REQUIRE(sealmem_engine_counter(engine, name, &value));
    return value;
}

// All the lines that the engine counted on the bus.
uint64_t traffic(const SealmemEngine *engine) {
    uint64_t lines = 0;
    for (const char *name : {"traffic.data_reads", "traffic.data_writes", "traffic.mac_reads", "traffic.mac_writes",
                             "traffic.tree_reads", "traffic.tree_writes", "traffic.region_reads",
                             "traffic.region_writes"}) {
        lines += counter(engine, name);
    }
    return lines;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s SCHEME...\n", argv[0]);
        return EXIT_FAILURE;
    }
    printf("%-10s %9s %9s %9s %13s\n", "scheme", "cycles", "slowdown", "lines", "cache misses");
    uint64_t baseline = 0;
    for (int argument = 1; argument < argc; argument++) {
        const char *scheme = argv[argument];
        SealmemConfig *config;
        SealmemEngine *engine;
        REQUIRE(sealmem_config_new(scheme, &config));
        REQUIRE(sealmem_config_set(config, "memory.size=64MiB"));
        REQUIRE(sealmem_engine_new(config, &engine));
        sealmem_config_free(config);

        // The first run only warms the metadata cache.
        Simulator simulator(engine);
        simulator.run(REQUESTS);
        REQUIRE(sealmem_engine_reset_counters(engine));
        const uint64_t cycles = simulator.run(REQUESTS);

        if (simulator.transfers != traffic(engine)) {
            fprintf(stderr, "%s: the simulator did not make every transfer that the engine counted\n", scheme);
            return EXIT_FAILURE;
        }
        if (argument == 1) {
            baseline = cycles;
        }
        printf("%-10s %9" PRIu64 " %8.2fx %9" PRIu64 " %13" PRIu64 "\n", scheme, cycles, double(cycles) / double(baseline),
               simulator.transfers, counter(engine, "metadata_cache.misses"));
        sealmem_engine_free(engine);
    }
}
