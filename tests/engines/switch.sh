#!/usr/bin/env bash
# Usage: switch.sh RIGGED_COMMAND
#
# An engine that is off comes on through `tune` only if it is right and faster. rigging.c explains
# the variables that make it slow or wrong.
set -euo pipefail
command=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset CLDEFORM_PATH CLDEFORM_TUNING
export CLDEFORM_CACHE_DIR=$folder/cache
layer=(--as gfx1100 --jobs 0 --case 'dtype=f16 c=8 k=16 kernel=2 in=5x7 layout=nhwc grads=b')
on='conv.engine.wmma-gfx11.f16 = 1 0 0 0'

# holds TEXT PATTERN
holds() {
    # shellcheck disable=SC2053
    [[ $1 == $2 ]] || {
        printf 'expected %s in:\n%s\n' "$2" "$1" >&2
        exit 1
    }
}

# tune OUTPUT SETTINGS [options...], where the first two are patterns.
tune() {
    holds "$("$command" tune "${layer[@]}" --knob 'conv.engine.*' --out new "${@:3}")" "$1"
    holds "$(tail -n +3 new)" "$2"
}

bench() {
    "$command" bench "${layer[@]}" --json "$@" 2>&1
}

holds "$("$command" info --as gfx1100)" '*wmma-gfx11*is off*cldeform tune --out FILE*'
holds "$("$command" info --as gpu)" '*tensor cores   no*'
holds "$("$command" check "${layer[@]}")" '*tensor*on wmma-gfx11*have passed*'

ENGINE_MS=0.99 tune '*stays off: it is right, but no faster*' ''
export ENGINE_MS=0.5
tune '*In f16, the engine wmma-gfx11 is on*' "$on"
cp new earlier
holds "$(bench)" '*"engine": "plain"*'
holds "$(bench --tuning earlier)" '*"engine": "wmma-gfx11"*'

# A proof holds for one device, and until the next `tune`, whatever that measures.
sed 's/^device:.*/device: another/' earlier >foreign
holds "$(bench --tuning foreign)" '*proved on another*"engine": "plain"*'
sed 's/^device:.*/& \r/' earlier >padded
holds "$(bench --tuning padded)" '*"engine": "wmma-gfx11"*'
"$command" tune "${layer[@]}" --dtype f32 --knob 'conv.forward.plain.*' --tuning earlier --out new
holds "$(cat new)" '!(*conv.engine*)'
ENGINE_MS=2 tune '*no faster*' '' --tuning earlier

# The first half of each wave is right, and the second holds its neighbours' columns.
RIGHT_TEXT='get_local_id(0) % B_HOLDERS' \
    WRONG_TEXT='(get_local_id(0) % 16 ^ get_local_id(0) / 16 % 2)' \
    tune '*FAILED*output*nan*stays off: it failed its check*' '' --tuning earlier

# Only the weights' gradient is wrong, and the layer does not ask for it.
RIGHT_TEXT='2 * i + me.along' WRONG_TEXT='i + 8 * me.along' \
    tune '*FAILED: cldeform check --as gfx1100 --path tensor --case *grad_weight*stays off*' ''

# A unit that takes subnormal numbers for zero.
RIGHT_TEXT='return decode(DTYPE, *word' \
    WRONG_TEXT='return !(*word >> place.y % 2 * 16 & 0x7c00) ? 0 : decode(DTYPE, *word' \
    tune '*FAILED*values=tiny*stays off*' ''

# This machine's compiler lacks the instruction, as a driver's may.
export RIGHT_TEXT='#if SOFTWARE_MODEL' WRONG_TEXT='#if 0'
tune "*FAILED*lacks gfx11's WMMA*stays off*" ''
holds "$(bench --tuning earlier)" '*"tensor" gives way*"engine": "plain"*'
