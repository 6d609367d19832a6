#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh [FACTOR]
#
# Builds the libFuzzer targets in build-fuzz/ and gives each a fixed, seeded number of inputs,
# times FACTOR. A failing input is saved in build-fuzz/; pass it to the target to replay it.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
factor=${1-1}
folder=$root/build-fuzz
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1

CC=${CC-clang-14} configure "$folder" -Dtests=enabled -Db_sanitize=address,undefined \
    -Db_lundef=false -Dc_args=-fsanitize=fuzzer-no-link -Ddebug=true -Doptimization=1
cd "$folder"
rm -rf corpus

# fuzz TARGET INPUTS: starts from the seeds in corpus/TARGET.
fuzz() {
    compile . "tests/fuzz/$1"
    "tests/fuzz/$1" -seed=1 -runs=$(($2 * factor)) -max_len=1024 -len_control=20 -timeout=20 \
        "corpus/$1" >"$1.log" 2>&1 || die "$1: $(tail -n 60 "$1.log")"
    say "$1: $(grep DONE "$1.log")"
}

mkdir -p corpus/{arguments,cache_entry,tuning_file,npy_file,layer_file}
printf 'cldeform-tuning 1\ndevice: a GPU\n# note\nconv.tile = 64 8 0 0\n' >corpus/tuning_file/seed
printf 'cldfbin1\3\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0checksumkeyB' >corpus/cache_entry/seed
printf "\x93NUMPY\1\0\x39\0{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3)}\n%s" \
    abcdefghijkl >corpus/npy_file/seed
cp "$root"/tools/layers/*.csv corpus/layer_file

fuzz cache_entry 100000
fuzz tuning_file 100000
fuzz arguments 20000
fuzz npy_file 300000
fuzz layer_file 10000
