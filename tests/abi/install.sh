#!/usr/bin/env bash
# Installs into a temporary folder, and builds the README's C snippet outside the checkout in each
# way that docs/install.md offers.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
strict=(-Wall -Wextra -Wpedantic -Werror)

# The snippet's comment `prints X` is the expected output.
expect_result() {
    local expected actual
    expected=$(grep -oP 'prints \K[0-9.]+' snippet.c)
    actual=$("$@")
    [[ $actual == "$expected" ]] || die "$* printed '$actual', not '$expected'"
}

cp "$root"/tests/abi/consumer/* .
# shellcheck disable=SC2016
sed -n '/^```c$/,/^```$/{/^```/!p}' "$root/README.md" >snippet.c

say "As a Meson subproject, which installs nothing unless it is asked to"
mkdir subprojects
ln -s "$root" subprojects/cldeform
meson setup --force-fallback-for=cldeform --prefix="$work/parent" --buildtype=plain \
    -Dcldeform:tools=false with-meson >/dev/null
compile with-meson
meson install -C with-meson --quiet --no-rebuild
installed=$(find parent -not -type d)
[[ $installed == parent/bin/snippet ]] || die "the parent installed: $installed"
meson configure with-meson -Dcldeform:tools=true >/dev/null
meson setup --reconfigure with-meson >/dev/null
[[ $(meson introspect --installed with-meson) != *cldeform* ]] || die "the command is installed"
meson setup --reconfigure with-meson -Dcldeform:install=enabled >/dev/null
[[ $(meson introspect --installed with-meson) == *include/cldeform.h* ]] ||
    die "-Dcldeform:install=enabled does not install the header"
rm -r with-meson
expect_result parent/bin/snippet

say "meson install"
configure library --prefix="$work/prefix" --libdir=lib --buildtype=plain -Dtests=disabled
compile library
meson install -C library --quiet
rm -r library
export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
read -ra cflags < <(pkg-config --cflags cldeform)
read -ra libs < <(pkg-config --libs cldeform)
read -ra static_libs < <(pkg-config --static --libs cldeform)
prefix/bin/cldeform info >/dev/null

say "The header alone, as C99, C11 and C++, with no hidden padding"
printf '#include <cldeform.h>\nint main(void) { return cldf_version() != CLDF_VERSION; }\n' >alone.c
for compiler in "cc -std=c99" "cc -std=c11" "c++ -x c++ -std=c++11"; do
    $compiler "${strict[@]}" -Wpadded "${cflags[@]}" alone.c "${libs[@]}" -o alone
    LD_LIBRARY_PATH=prefix/lib ./alone
done

say "The header before and after OpenCL's C++ bindings, whose own target stays in force"
for order in "cldeform.h CL/opencl.hpp" "CL/opencl.hpp cldeform.h"; do
    read -r first second <<<"$order"
    c++ -x c++ -std=c++11 -fsyntax-only "${strict[@]}" "${cflags[@]}" - <<EOF 2>bindings.log ||
#include <$first>
#include <$second>
cl_device_svm_capabilities of_opencl_2 = cldf_version();
EOF
        die "$order: $(cat bindings.log)"
done

say "With pkg-config, shared and static"
cc "${strict[@]}" "${cflags[@]}" snippet.c "${libs[@]}" -o shared
LD_LIBRARY_PATH=prefix/lib expect_result ./shared
cc "${cflags[@]}" snippet.c "${static_libs[@]/#-lcldeform/-l:libcldeform.a}" -o static
expect_result ./static

say "With CMake's find_package, after the install has moved"
mv prefix 'moved prefix'
cmake -S . -B with-cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/moved prefix" >/dev/null
compile with-cmake
expect_result with-cmake/snippet
