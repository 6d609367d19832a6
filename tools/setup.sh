# shellcheck shell=bash
# Set-up steps for the scripts that source this file. Each step does nothing the second time.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
script=$(realpath "$0")
# shellcheck disable=SC2034
build=$root/build
venv=$root/.venv

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Prints the comment that opens the running script.
print_usage() {
    sed -n '1d; /^#/!q; s/^# \?//p' "$script"
}

# Installs those of the named Debian packages that are missing, and says which.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "No apt here, so assuming that you have the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing with apt: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq || say "Going on with the package lists that could be read"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# What the library needs, any further packages named, and PoCL if no driver offers a device.
install_c_packages() {
    install_packages build-essential meson ninja-build pkg-config ocl-icd-opencl-dev \
        libclblast1 clinfo "$@"
    [[ $(clinfo --list 2>/dev/null) == *Device* ]] || install_packages pocl-opencl-icd
}

# configure FOLDER [meson setup options...]
configure() {
    local folder=$1 again=() output
    shift
    [[ -f $folder/build.ninja ]] && again=(--reconfigure)
    output=$(meson setup "${again[@]}" "$@" "$folder" "$root" 2>&1) || die "$output"
}

hide_progress() {
    sed -E '/^(\[[0-9]+\/[0-9]+\]|ninja: (Entering|no work))/d'
}

# compile FOLDER [targets...]: shows progress on a terminal, and elsewhere only diagnostics.
compile() {
    if [[ -t 1 ]]; then
        ninja -C "$@"
    else
        ninja -C "$@" | hide_progress
    fi
}

pip_install() {
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    flock "$venv" "$venv/bin/pip" install --quiet --no-compile "$@"
}

# Installs the checkout's Python package into .venv, with the named extra.
install_python_package() {
    pip_install "${root}[$1]"
}
