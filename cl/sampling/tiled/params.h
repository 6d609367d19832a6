/* Arguments of the kernels in this folder. */
#ifndef CLDF_CL_SAMPLING_TILED_PARAMS_H
#define CLDF_CL_SAMPLING_TILED_PARAMS_H

#include "common/params.h"

/* Cuts the unit square into equal tiles. A tile has the rows that lie in it. */
typedef struct cldf_row_tiles {
    int64_t height, width; /* Of a tile, in units of 2^-32, rounded up. */
    cldf_divisor across;
    cldf_divisor group_sets; /* A work-group takes one set of 2^set_shift groups. */
    int32_t set_shift;
    int32_t rows_lie;
    int32_t pass_rows, padding; /* The rows that the teams of team.cl take at once. */
} cldf_row_tiles;

/* Larger work-groups of teams may be launched with a part of their work-items, down to this. */
#define CLDF_SMALLEST_PART 256

/* Where rows are taken to lie. The guess only orders the work. */
#define CLDF_ROWS_ON_OUTPUT 0 /* On the output's grid. */
#define CLDF_ROWS_ON_PIXELS 1 /* Row i on position i of the levels, as an encoder's query does. */
#define CLDF_ROWS_IN_ORDER 2  /* Along a line, in the order that order.cl has found. */

/* Cuts each level into lattices, and those into equal shards. */
typedef struct cldf_shards {
    cldf_divisor pixels;              /* The most of a shard. */
    int32_t line_shift, column_shift; /* 1 where odd and even ones are apart, and otherwise 0. */
    int32_t work_groups;              /* Of an image's shards. */
} cldf_shards;

#define CLDF_SHARD_WIDTH (1 << 15) /* The most columns of a level. */

/* The sorting scatter packs a cell's coordinates and a tile's row into one word. */
#define CLDF_CELL_BITS 11
#define CLDF_TILE_ROW_BITS 10
/* It sorts cells by their coordinates modulo this. */
#define CLDF_SORT_WINDOW 32

#endif
