#!/usr/bin/env bash
# Builds for Windows with MinGW, and runs the results under Wine, which passes OpenCL on to PoCL.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
out=$root/build-windows
cc=x86_64-w64-mingw32-gcc
work=$(mktemp -d)
export LC_ALL=C.UTF-8 WINEPREFIX=$work/wine WINEPATH=$out/src WINEDEBUG=-all
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
unset CLDEFORM_CACHE_DIR
trap 'wineserver --kill || true; wineserver --wait; rm -rf "$work"' EXIT
cd "$work"

# MinGW has no OpenCL. The headers suit any system, and ld takes a DLL for an import library.
make_opencl_sdk() {
    mkdir -p "$1"
    ln -sfn /usr/include/CL "$1/CL"
    ln -sf /usr/lib/*/wine/x86_64-windows/opencl.dll "$1/OpenCL.dll"
    printf '%s\n' 'Name: OpenCL' "Description: Wine's" 'Version: 1.2' "Cflags: -isystem $1" \
        "Libs: -L$1 -lOpenCL" >"$1/OpenCL.pc"
}

# expect STATUS TEXT PROGRAM [arguments...]: what the program printed is left in $said.
expect() {
    local status=0
    said=$(wine "${@:3}" 2>&1 | tr -d '\r') || status=$?
    [[ $status == "$1" && $said == *"$2"* ]] ||
        die "expected status $1 and '$2' from ${*:3}, but got $status and: $said"
}

# The Linux process of the worker that has this argument. To Linux, it is no child of its parent.
find_worker() {
    pgrep --full "^cldeform worker .*$1"
}

# at_work [options...]: starts a slow check as $job, and returns when its $worker has begun.
at_work() {
    echo 'cldeform-tuning 1' >"$work/tuned"
    printf '%s\n' name,n,c,k,h,w,kernel slow,8,512,512,64,64,3 quick,1,512,512,3,3,3 >layers.csv
    rm -f log
    wine "$cldeform" check --jobs 1 --layers layers.csv --path cpu --trace --tuning "$work/tuned" \
        >log 2>&1 &
    job=$!
    until [[ -s log ]]; do sleep 0.1; done
    worker=$(find_worker "$work/tuned") || die "no worker: $(cat log)"
}

say "Building"
cd "$root"
! git grep -nE '\b[0-9]+U?L\b[^.]' -- 'src/*.[ch]' 'tools/*.[ch]' ||
    die "a long has 32 bits on Windows, so these constants widen nothing"
cd "$work"
make_opencl_sdk "$out/opencl"
export PKG_CONFIG_LIBDIR=$out/opencl
read -ra opencl < <(pkg-config --cflags --libs OpenCL)
# With these macros, OpenCL's header reads all of <intrin.h>, which takes three quarters of the time.
configure "$out" --cross-file "$root/tests/windows/mingw.ini" -Dtests=disabled -Dwerror=true \
    -Doptimization=1 -Dc_args='-U__MMX__ -U__SSE__ -U__SSE2__'
compile "$out"
cldeform=$out/tools/cli/cldeform.exe
# shellcheck disable=SC2016
sed -n '/^```c$/,/^```$/{/^```/!p}' "$root/README.md" >snippet.c
$cc -I"$root/include" snippet.c "$out/src/libcldeform.dll.a" "${opencl[@]}" -o snippet.exe
$cc -I"$root/include" -I"$root/src" -DCLDF_STATIC -Wall -Wextra -Werror \
    "$root/tests/windows/unicode.c" "$out/src/libcldeform.a" "${opencl[@]}" -o unicode.exe

say "The DLL exports the public functions, and needs only OpenCL and Windows' own DLLs"
x86_64-w64-mingw32-objdump --private-headers "$out/src/libcldeform-1.dll" >headers
sed -nE 's/^\t\[ *[0-9]+\] (\w+)$/\1/p' headers | sort | diff - <(sort "$root/tests/abi/symbols.txt")
! grep 'DLL Name' headers | grep -viE ' (opencl|kernel32|msvcrt)\.dll$' || die "it needs more"

wineboot --init 2>/dev/null
wineserver --wait
wineserver --persistent
wineboot 2>/dev/null # Its services would otherwise inherit a pipe below, and keep that open.

say "The README's example, with the DLL"
expect 0 "$(grep -oP 'prints \K[0-9.]+' snippet.c)" snippet.exe

say "Unicode in the library's paths and variables"
expect 0 '' unicode.exe

say "A share of the quick check, with a cache folder whose name is not ASCII"
expect 0 'AppData\Local\cldeform' "$cldeform" info
name='größe 変形 🙂'
export CLDEFORM_CACHE_DIR="Z:${work//\//\\}\\$name\\cache"
expect 0 'checks that ran have passed' "$cldeform" check --quick --path cpu --dtype f16 --jobs 2
echo "$said"
compgen -G "$name/cache/*.bin" >/dev/null || die "nothing was cached in $name/cache"

say "A second process compiles nothing, and writes and replaces files there"
case=(--case 'op=max-pool c=4 in=6x6')
expect 0 compiling "$cldeform" bench "${case[@]}" --time 1 --trace --evidence "$name\\new/saved"
expect 0 '' "$cldeform" bench "${case[@]}" --time 1 --trace --evidence "$name\\new/saved"
[[ $said != *compiling* ]] || die "the cache was not used: $said"
compgen -G "$name/new/saved/*.npy" >/dev/null || die "nothing was saved in $name/new/saved"

say "Layer files in UTF-16 of either order, and patterns"
for encoding in UTF-8 UTF-16LE UTF-16BE; do
    printf '\uFEFFname,n,c,k,h,w,kernel\r\n%s,1,2,2,3,3,1\r\n' "$name" | iconv -t $encoding >"$name.csv"
    expect 0 "\"$name\"" "$cldeform" bench --list --layers "$name.csv" --name 'gr*'
done

say "Without CLBlast, portable convolution is reported as skipped"
expect 0 'clblast.dll' "$cldeform" check --layers "$name.csv"
grep -E 'portable +0 +0 +0 +1 +skipped' <<<"$said"

say "Arguments reach a worker as they were typed"
expect 1 "\"$name \\\"a\" \\\\b\\\" matches no" "$cldeform" check --quick --device "$name \\\"a\" \\\\b\\"

say "A crash names its case, and spares the others"
at_work
kill -KILL "$worker"
! wait "$job" || die "the check passed: $(cat log)"
grep -A1 -E 'FAILED: .* --case ".* n=8 c=512 ' log | grep 'a worker process died' || die "$(cat log)"
grep -E 'cpu +1 +0 +1 +0 ' log || die "$(cat log)"

say "Workers end with the command"
at_work
kill -KILL "$job"
wait "$job" 2>/dev/null || true
timeout 20 tail --pid "$worker" --follow /dev/null || die "the worker outlived the command"
