/* What the CPU kernels share: sampling into a private block, and products of such blocks.
 * Work-groups hold one work-item, whose blocks stay in its core's caches.
 *
 * DTYPE: the real type, to which images are staged.  CALLER_TYPE: the caller's type.
 * TILE_WIDTH: the columns of a register tile.  DEPTHWISE: each channel has its own filter. */
#include "deform_conv/cpu/params.h"
#include "sampling/geometry.cl"

#define BLOCK_ROWS CLDF_CPU_BLOCK_ROWS
#define BLOCK_WIDTH CLDF_CPU_BLOCK_WIDTH
#define BLOCK_DEPTH 128
/* The spare line keeps a column of sums from falling into one cache set. */
#define SUM_PITCH (BLOCK_WIDTH + 16)

/* Six rows of two registers leave room for the operands in sixteen. */
#define TILE_ROWS 6
#if TILE_WIDTH == 32
typedef JOIN(REAL_NAME, 16) simd;
#else
typedef JOIN(REAL_NAME, 8) simd;
#endif
/* A right factor may start at any tap, and so is aligned only to a vector of VEC channels. */
typedef simd factor_line __attribute__((aligned(VEC * sizeof(real))));
#define TILE_VECTORS ((int)(TILE_WIDTH * sizeof(real) / sizeof(simd)))

#define ALIGNED __attribute__((aligned(128)))

/* A private matrix, whose element (row, step) is at[row * row_pitch + step * step_pitch]. */
typedef struct left_factor {
    const real *at;
    int row_pitch, step_pitch;
} left_factor;

/* A row-major matrix in global memory. */
typedef struct matrix {
    global const real *at;
    long pitch;
} matrix;

INLINE matrix submatrix(matrix whole, long row, long column)
{
    return (matrix){whole.at + row * whole.pitch + column, whole.pitch};
}

INLINE void multiply_tile(left_factor left, matrix right, int steps, real *sums)
{
    simd tile[TILE_ROWS][TILE_VECTORS] = {{0}};
#pragma unroll 4
    for (long step = 0; step < steps; step++)
        UNROLLED (int r = 0; r < TILE_ROWS; r++)
            UNROLLED (int v = 0; v < TILE_VECTORS; v++)
                tile[r][v] += left.at[r * left.row_pitch + step * left.step_pitch] *
                              VECTORS(global const factor_line, right.at + step * right.pitch)[v];
    UNROLLED (int r = 0; r < TILE_ROWS; r++)
        UNROLLED (int v = 0; v < TILE_VECTORS; v++)
            VECTORS(simd, sums + r * SUM_PITCH)[v] += tile[r][v];
}

/* Adds left times right to sums. Rows and width are rounded up to whole tiles. */
INLINE void multiply_block(left_factor left, matrix right, int rows, int width, int steps,
                           real *sums)
{
    ROLLED (int column = 0; column < width; column += TILE_WIDTH)
        ROLLED (int row = 0; row < rows; row += TILE_ROWS) {
            const left_factor part = {left.at + row * left.row_pitch, left.row_pitch,
                                      left.step_pitch};
            multiply_tile(part, submatrix(right, 0, column), steps,
                          sums + row * SUM_PITCH + column);
        }
}

INLINE void clear_block(real *block, int pitch, int rows, int width)
{
    ROLLED (int row = 0; row < rows; row++)
        ROLLED (int v = 0; v < width / VEC; v++)
            VECTORS(vec, block + row * pitch)[v] = 0;
}

INLINE int round_up(int value, int multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Runs the statement, in a copy of its own for the usual case that no corner is outside. There the
 * compiler drops every test of the corners. */
#define WITH_FOOTPRINT(f, statement)                                                               \
    do {                                                                                           \
        if (is_all_inside(&(f)))                                                                   \
            statement;                                                                             \
        else                                                                                       \
            statement;                                                                             \
    } while (0)

INLINE bool is_all_inside(const footprint *f)
{
    bool inside = true;
    UNROLLED (int k = 0; k < CORNERS; k++)
        inside = inside && f->at[k] != NOWHERE;
    return inside;
}

INLINE void sample_line(global const vec *image, const footprint *f, int vectors, vec *line)
{
    ROLLED (long v = 0; v < vectors; v++)
        line[v] = interpolate(image + v, f);
}

/* The staged input. layout counts vectors. */
typedef struct images {
    global const vec *at;
    const cldf_image_strides *layout;
} images;

/* Fills block[row][0 .. count - 1] with the samples at depth first .. first + count - 1 of a weight
 * group, for each of the pixels. */
INLINE void sample_block(points all, images input, const cldf_cpu_channels *channels, int group,
                         const pixel *pixels, int rows, int first, int count, real *block,
                         int pitch)
{
    ROLLED (int done = 0, run; done < count; done += run) {
        int tap = first + done;
        const int in_group = peel(&tap, channels->per_group);
        int offset_group = group * channels->per_group.value + in_group;
        const int in_offset_group = peel(&offset_group, channels->per_offset_group);
        run = min(count - done, min(channels->per_group.value - in_group,
                                    channels->per_offset_group.value - in_offset_group));

        ROLLED (int row = 0; row < rows; row++) {
            const located l = locate(all, pixels[row], offset_group, tap);
            const footprint f = footprint_of(&l, input.layout, pixels[row].image, offset_group,
                                             in_offset_group / VEC);
            vec *line = VECTORS(vec, block + row * pitch + done);
            WITH_FOOTPRINT(f, sample_line(input.at, &f, run / VEC, line));
        }
    }
}

INLINE void list_pixels(const cldf_geometry *g, int first_row, int rows, pixel *pixels)
{
    ROLLED (int row = 0; row < rows; row++)
        pixels[row] = pixel_at(g, first_row + row);
}

#define MATRIX_PARAMS(name) CONST_BUFFER(name), long name##_pitch
#define OPEN_MATRIX(name) ((matrix){(global const real *)OPEN(name), name##_pitch})
