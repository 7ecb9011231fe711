#!/usr/bin/env bash
# Fuzzes the readers of model files, as tests/capture/fuzz.sh does those of captures. It takes the
# same flags, and leaves an input that fails in build/fuzz-models/.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($# > 0)) || set -- -seed=1 -runs=10000

out=$PWD/build/fuzz-models
rm -rf "$out/corpus"
mkdir -p "$out/corpus"
read -ra libraries < <(pkg-config --libs absl_statusor absl_str_format libarchive libwebp libzstd tbb zlib)
clang++ -std=c++20 -I. -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  tests/model/fuzz_target.cc core/model/{.,formats}/*.cc \
  common/{atomic_file,child_process,files,mapped_file,parallel}.cc "${libraries[@]}" -o "$out/fuzz"
cd "$out"
./fuzz corpus -max_len=32768 -timeout=10 -malloc_limit_mb=256 -verbosity=0 -print_final_stats=1 "$@"
