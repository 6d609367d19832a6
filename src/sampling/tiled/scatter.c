/* Launches cl/sampling/tiled/scatter.cl. */
#include "base/arith.h"
#include "base/dtype.h"
#include "engines/engine.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/tiles.h"

enum { QUAD = 4, ENTRY_BYTES = 16, MOST_PASS_TAPS = 12, FEWEST_ROWS = 32, SMALLEST_GROUP = 64 };
enum { FEWEST_LANES = 4 }; /* Atomic adds of 32 adjacent bytes are a third slower than of 64. */
enum { SORTER_BYTES = 4 * (CLDF_SORT_WINDOW * (CLDF_SORT_WINDOW + 2) + 1) };

/* The work-group size, how many of them share a compute unit, the samples that each work-item sorts
 * at once, and the most vectors of a lane. All 0 leaves the input's gradient to the gather. */
enum { GROUP, RESIDENT, OWN_SAMPLES, LANE_QUADS };
static const cldf_choice shapes[] = {
    {{256, 4, 4, 1}}, {{256, 5, 4, 1}}, {{128, 5, 8, 2}}, {{128, 6, 8, 1}}, {{0}}};
/* By the channels of a group: up to 16, and more. */
static const cldf_knob knobs[] = {{"tiled.scatter.narrow", shapes, CLDF_COUNT(shapes), 1},
                                  {"tiled.scatter.wide", shapes, CLDF_COUNT(shapes), 0}};

/* With compare-and-swap in place of a hardware add, the gather is several times as fast. So on GPUs
 * other than NVIDIA's the scatter waits for `tune` to measure it. */
static const cldf_knob neutral_knob = {"tiled.scatter.neutral", cldf_no_or_yes,
                                       CLDF_COUNT(cldf_no_or_yes), 0};

typedef struct sorting {
    int group, resident, own_samples, quads;
    int64_t pass_taps, rows, local_bytes;
    int64_t small_rows; /* Of the kernel of half the size, or 0 if the program has none. */
} sorting;

/* rows is 0 if the tuning says no. */
static sorting sorting_of(const cldf_call *call, const cldf_sampler *sampler, int64_t width)
{
    const cldf_choice choice = cldf_call_choice(call, &knobs[width > 16]);
    if (choice.value[GROUP] == 0)
        return (sorting){0};
    sorting s = {.group = cldf_call_group_size(call, choice.value[GROUP]),
                 .resident = choice.value[RESIDENT],
                 .own_samples = choice.value[OWN_SAMPLES] + 1};
    const int64_t quads = cldf_has_vector_atomics(call->device) ? choice.value[LANE_QUADS] : 1;
    s.quads = width % (FEWEST_LANES * quads * QUAD) == 0 ? (int)quads : 1;
    s.pass_taps = cldf_even_piece(cldf_most_level_taps(sampler), MOST_PASS_TAPS);
    const int64_t row_bytes = 4 + width * cldf_dtype_size(sampler->dtype);
    do {
        const int64_t entries = (int64_t)--s.own_samples * s.group;
        s.rows = cldf_min(s.group / s.pass_taps * s.own_samples, (1 << CLDF_TILE_ROW_BITS) - 1);
        s.local_bytes = SORTER_BYTES + entries * ENTRY_BYTES + s.rows * row_bytes;
    } while (s.own_samples > 0 && s.local_bytes + CLDF_LOCAL_SLACK > call->device->local_bytes);
    /* Attention's few queries go to shards instead. */
    if (sampler->anchor.id != CLDF_ANCHOR_ATTENTION && s.group > SMALLEST_GROUP)
        s.small_rows = cldf_min(s.group / 2 / s.pass_taps * s.own_samples, s.rows / 2);
    return s;
}

bool cldf_sorted_scatter_suits(const cldf_call *call, const cldf_sampler *sampler, int64_t width)
{
    if (!cldf_tiled_has_ptx(call->device) && !cldf_call_choice(call, &neutral_knob).value[0])
        return false;
    for (int l = 0; l < sampler->anchor.level_count; l++) {
        const int32_t *size = sampler->anchor.levels[l].size;
        if (cldf_max(size[1], size[2]) > (1 << CLDF_CELL_BITS) - 2)
            return false;
    }
    const sorting s = sorting_of(call, sampler, width);
    return s.rows >= CLDF_MAX_LEVELS && width / QUAD <= s.group;
}

cldf_spec cldf_sorted_scatter_spec(const cldf_call *call, const cldf_sampler *batch, int64_t width)
{
    const sorting s = sorting_of(call, batch, width);
    cldf_spec spec =
        cldf_tile_spec(call, batch, "sampling/tiled/scatter.cl", QUAD, s.group, s.resident);
    cldf_define(&spec, "TILE_ROWS", s.rows);
    cldf_define(&spec, "WIDTH", width / QUAD);
    cldf_define(&spec, "QUADS", s.quads);
    cldf_define(&spec, "OWN_SAMPLES", s.own_samples);
    cldf_define(&spec, "LOCAL_BYTES", s.local_bytes);
    const bool adds_quads = cldf_has_vector_atomics(call->device);
    cldf_define(&spec, "INTERLEAVED", !adds_quads);
    cldf_define(&spec, "VECTOR_ATOMICS", adds_quads && !call->device->emulate_tensor_cores);
    if (!cldf_tiled_has_ptx(call->device) && call->device->atomic_add == CLDF_ATOMIC_NATIVE) {
        cldf_define(&spec, "ATOMIC_ADD", CLDF_ATOMIC_NATIVE);
        spec.language = call->device->atomic_language;
    }
    cldf_define(&spec, "HAS_SMALL", s.small_rows > 0);
    cldf_order_define(call, batch, &spec);
    return spec;
}

void cldf_sorted_scatter(cldf_call *call, const cldf_aggregation_batches *b, const cldf_span *order,
                         const cldf_image *sums)
{
    const cldf_sampler *batch = &b->batches.batch;
    sorting s = sorting_of(call, batch, sums->width);
    /* An image that is at most half a tile takes the smaller work-group. */
    const bool is_small = batch->rows <= s.small_rows;
    if (is_small) {
        s.group /= 2;
        s.resident *= 2;
        s.rows = s.small_rows;
    }
    /* Sorting costs the same however few rows a tile has, so tiles shrink only to keep every
     * compute unit busy. */
    const int64_t units = call->device->compute_units;
    const int64_t share = batch->images * batch->rows * batch->groups / (2 * units);
    const int64_t least_rows = cldf_min(s.rows, cldf_max(share, FEWEST_ROWS));
    const cldf_tiling tiling =
        cldf_tiling_of(batch, order, (cldf_tile_limits){s.rows, least_rows, 1, s.resident * units});

    const cldf_spec spec = cldf_sorted_scatter_spec(call, batch, sums->width);
    const cldf_image_strides layout = cldf_image_vector_strides(sums, QUAD);
    CLDF_LAUNCH(call, &spec, is_small ? "tiled_scatter_small" : "tiled_scatter",
                CLDF_GRID(s.group, tiling.work_groups, batch->images, 1), CLDF_POINT_ARGS(batch),
                CLDF_TILE_ARGS(tiling), CLDF_SPAN(b->output->span),
                CLDF_INT(cldf_image_pitch(b->output) / QUAD), CLDF_SPAN(sums->span),
                CLDF_VALUE(layout), CLDF_DIVISOR(s.pass_taps));
}
