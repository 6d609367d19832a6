#!/usr/bin/env bash
# Usage: tests/abi/wheel.sh WHEEL [PYTHON]
#
# Installs and uses a wheel of tools/wheel as its user would: without root, in a new virtual
# environment, with no variables set and nothing to build with.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
python=${2:-/usr/bin/python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$1" "$root/tests/abi/wheel_job.py" "$work"
cd "$work"
[[ $(echo ./*.whl) == *-cp310-abi3-manylinux_* ]] || die "$1 is not a manylinux wheel for abi3"

"$python" -m venv environment
environment/bin/pip download --quiet --only-binary :all: --dest needed ./*.whl onnxruntime

as_user=(env -i HOME="$work" PATH=/usr/bin:/bin)
if ((EUID == 0)); then
    chown -R --no-dereference nobody .
    as_user=(setpriv --reuid nobody --regid nogroup --clear-groups "${as_user[@]}")
fi
"${as_user[@]}" environment/bin/pip install --quiet --no-compile --no-index --find-links needed \
    ./*.whl onnxruntime

# These hide the system's loader and CLBlast, from all but libraries that say where theirs are.
mkdir broken
touch broken/{libOpenCL.so.1,libclblast.so.1}
as_user+=(LD_LIBRARY_PATH="$work/broken")
"${as_user[@]}" environment/bin/cldeform info
"${as_user[@]}" environment/bin/python wheel_job.py
