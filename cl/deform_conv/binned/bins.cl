/* The index of the bins, and what its entries hold. Bins are numbered by part, offset group, y and
 * x. */
#ifndef DEFORM_CONV_BINNED_BINS_CL
#define DEFORM_CONV_BINNED_BINS_CL

#include "deform_conv/binned/params.h"
#include "sampling/entry.cl"

STATIC_ASSERT(RANK == 2 && !WIDE, two_axes_and_32_bit_offsets);

/* A bin's lists, in their order. */
enum { FIRST_COLUMN, FIRST_CELL, FIRST_LINE, OTHER_CELLS, LISTS };

/* `tallies` start as zeros: the entries so far, and then a chunk_tally for each chunk. */
#define BIN_PARAMS(buffer)                                                                         \
    cldf_bins bins, buffer(counts), buffer(tallies), buffer(starts), buffer(slots), buffer(pieces)

typedef struct chunk_tally {
    int slots, extra_pieces;
} chunk_tally;

/* A crowded bin's first piece is not listed. */
typedef struct piece {
    int bin, number;
} piece;

#define NO_SLOT (-1)

/* Takes the y and x off a bin's number. */
INLINE int2 peel_bin(int *number, const cldf_bins *bins)
{
    const int x = peel(number, bins->count[1]);
    return (int2)(peel(number, bins->count[0]), x);
}

/* cell is the y and x of the far corner in its bin. */
INLINE int list_of_cell(int2 cell)
{
    return cell.y == 0 ? (cell.x == 0 ? FIRST_CELL : FIRST_COLUMN)
                       : (cell.x == 0 ? FIRST_LINE : OTHER_CELLS);
}

/* The entries that reach a bin are in four *runs*: its own, and some lists of the bins to its
 * right, below it, and diagonally. */
#define RUNS 4

INLINE int first_list_of_run(int run)
{
    return run < 2 ? FIRST_COLUMN : FIRST_CELL;
}

INLINE int last_list_of_run(int run)
{
    return run == 0 ? OTHER_CELLS : run == 2 ? FIRST_LINE : FIRST_CELL;
}

/* The bin that has the run, or -1. */
INLINE int bin_of_run(const cldf_bins *bins, int number, int run)
{
    const int2 step = (int2)(run / 2, run % 2);
    int plane = number;
    const int2 other = peel_bin(&plane, bins) + step;
    const bool exists = other.x < bins->count[0].value && other.y < bins->count[1].value;
    return exists ? number + step.x * bins->count[1].value + step.y : -1;
}

INLINE int pieces_of(int entries)
{
    return (uint)(entries + CLDF_PIECE_ENTRIES - 1) / CLDF_PIECE_ENTRIES;
}

/* The cell may also lie one past the bin, on either axis. */
INLINE uint key_with_cell(uint number, int2 cell)
{
    return number + ((uint)(cell.x << 3 | cell.y) << CLDF_BIN_KEY_BITS);
}

INLINE int2 cell_of_key(uint key)
{
    return (int2)(key >> (CLDF_BIN_KEY_BITS + 3), key >> CLDF_BIN_KEY_BITS & 7);
}

INLINE int number_of_key(uint key)
{
    return key & ((1u << CLDF_BIN_KEY_BITS) - 1);
}

#endif
