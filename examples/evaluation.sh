#!/usr/bin/env bash
# A paper's evaluation of a new scheme, as figures in SVG and PDF and as tables:
#
#   examples/evaluation.sh FOLDER
#
# The new scheme is `redo`, of examples/redo-log. For your own, set PROGRAM to your build of the command line
# and SCHEME to its name, and put your traces in `traces` and `mixes`. Run it again, and the sweeps do only
# what has changed.
set -euo pipefail

out=${1:?give a folder for the results}
scheme=${SCHEME:-redo}
limit=${LIMIT:-200k}
rivals=(bmt-persist osiris scue)
traces='"workload:btree", "workload:hash", "workload:queue", "workload:rbtree", "workload:array"'
mixes='{ name = "Trees", cores = ["workload:btree", "workload:rbtree", "workload:btree", "workload:rbtree"] },
       { name = "Tables", cores = ["workload:hash", "workload:array", "workload:hash", "workload:array"] },
       { name = "Mixed", cores = ["workload:btree", "workload:hash", "workload:queue", "workload:array"] }'

if [ -z "${PROGRAM:-}" ]; then
  example=$(dirname "$0")/redo-log
  cargo build --release --manifest-path "$example/Cargo.toml" --target-dir "$example/target"
  PROGRAM=$example/target/release/redo-log
fi

# experiment NAME TRACES [LINE...]: runs a plan that ends with those lines, and draws its figures.
experiment() {
  local name=$1 inputs=$2
  shift 2
  {
    echo "traces = [$inputs]"
    echo "schemes = [$(printf '"%s", ' none "${rivals[@]}" "$scheme")]"
    echo 'settings.machine = "pcm"'
    echo "settings.warmup = \"$limit\""
    echo "settings.limit = \"$limit\""
    printf '%s\n' "$@"
  } >"$out/$name.toml"
  "$PROGRAM" sweep run "$out/$name.toml" --out "$out/runs/$name"
  "$PROGRAM" sweep merge "$out/runs/$name" --csv --figures "$out/$name" >"$out/$name.csv"
}

mkdir -p "$out"
experiment one-core "$traces"
experiment four-cores "$mixes"
experiment cache "$traces" 'vary.metadata_cache.size = ["8KiB", "16KiB", "32KiB", "64KiB", "128KiB", "256KiB"]'
experiment capacity '"workload:btree"' 'settings.recovery = true' \
  'vary.memory.size = ["4GiB", "16GiB", "64GiB", "256GiB", "1TiB"]'

echo "The paper's figures:"
ls -1 "$out"/one-core/{relative-time-by-trace,where-the-time-went}.pdf \
  "$out"/four-cores/relative-weighted-speedup-by-trace.pdf \
  "$out"/cache/mean-time-by-metadata-cache-size.pdf \
  "$out"/capacity/recovery-time-by-memory-size.pdf
