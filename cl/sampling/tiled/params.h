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
    /* Whether row i is taken to lie on position i of the levels, as an encoder's query does.
     * Otherwise rows lie on the output's grid. The guess only orders the work. */
    int32_t rows_are_pixels;
} cldf_row_tiles;

/* The sorting scatter packs a cell's coordinates and a tile's row into one word. */
#define CLDF_CELL_BITS 11
#define CLDF_TILE_ROW_BITS 10
/* It sorts cells by their coordinates modulo this. */
#define CLDF_SORT_WINDOW 32

#endif
