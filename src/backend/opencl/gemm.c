/* Matrix products in CLBlast.
 *
 * Above a size that depends on the device, CLBlast leaves its direct kernel for one that works on
 * padded copies. That route has two silent faults: before version 1.6.3 it is wrong under the
 * parameters of some Intel and NVIDIA cards, and its batched form drops the offset of a matrix that
 * needs no padding. So products are cut into blocks that stay below that size. */
#include "backend/opencl/clblast.h"
#include "backend/opencl/state.h"
#include "base/arith.h"
#include "base/dtype.h"

/* Shorter sides would leave most of the direct kernel's tiles empty. */
enum { SHORT_SIDE = 32 };

typedef cldf_recorded_gemm gemm;

/* Argument lists that CLBlast's functions share, in both precisions. */
#define SHAPE(p)                                                                                   \
    CLDF_CLBLAST_ROW_MAJOR, transposition(&(p)->a), transposition(&(p)->b), (size_t)(p)->m,        \
        (size_t)(p)->n, (size_t)(p)->k
#define BATCH(p, x)                                                                                \
    slots[(p)->x.place.slot].buffer, first_element(p, &(p)->x, slots), (size_t)(p)->x.pitch,       \
        (size_t)(p)->x.batch_stride
#define CALL(p, function, ...)                                                                     \
    cldf_opencl_check((p)->dtype == CLDF_F64                                                       \
                          ? cldf_clblast_load()->f64_##function(SHAPE(p), __VA_ARGS__)             \
                          : cldf_clblast_load()->f32_##function(SHAPE(p), __VA_ARGS__),            \
                      "CLBlast's matrix product")

static int transposition(const cldf_recorded_matrix *matrix)
{
    return matrix->transposed ? CLDF_CLBLAST_TRANSPOSED : CLDF_CLBLAST_AS_STORED;
}

static size_t first_element(const gemm *p, const cldf_recorded_matrix *matrix,
                            const cldf_memory *slots)
{
    return (slots[matrix->place.slot].offset + (size_t)matrix->place.offset) /
           (size_t)cldf_dtype_size(p->dtype);
}

/* Asked about offsets of 1, CLBlast wants room for copies exactly when it is not direct. */
static cldf_status choose_block(cl_command_queue queue, gemm *block)
{
    for (;;) {
        size_t copy_bytes = 0;
        CLDF_TRY(CALL(block, copy_bytes, 1, (size_t)block->a.pitch, 1, (size_t)block->b.pitch, 1,
                      (size_t)block->c.pitch, &queue, &copy_bytes));
        if (copy_bytes == 0)
            return CLDF_OK;
        int64_t *side = block->m >= block->n ? &block->m : &block->n;
        if (*side <= SHORT_SIDE && block->k > *side)
            side = &block->k;
        if (*side == 1)
            return cldf_fail(CLDF_ERROR_OPENCL,
                             "CLBlast is tuned never to use its direct kernel on this device");
        *side = cldf_ceil_div(*side, 2);
    }
}

static int64_t elements_to(const cldf_recorded_matrix *matrix, int64_t row, int64_t column)
{
    return matrix->transposed ? column * matrix->pitch + row : row * matrix->pitch + column;
}

/* The block of the product that starts at this row, column and term. */
static gemm part_of(const gemm *p, const gemm *block, int64_t row, int64_t column, int64_t term)
{
    const int64_t size = cldf_dtype_size(p->dtype);
    gemm part = *p;
    part.m = cldf_min(block->m, p->m - row);
    part.n = cldf_min(block->n, p->n - column);
    part.k = cldf_min(block->k, p->k - term);
    part.add |= term > 0;
    part.a.place.offset += elements_to(&p->a, row, term) * size;
    part.b.place.offset += elements_to(&p->b, term, column) * size;
    part.c.place.offset += elements_to(&p->c, row, column) * size;
    return part;
}

static cldf_status enqueue_rows(cl_command_queue queue, const gemm *p, const gemm *block,
                                int64_t column, int64_t term, const cldf_memory *slots)
{
    for (int64_t row = 0; row < p->m;) {
        gemm part = part_of(p, block, row, column, term);
        /* A single product's blocks of rows form a batch, and share a launch. */
        if (p->batch == 1) {
            part.batch = (p->m - row) / part.m;
            part.a.batch_stride = elements_to(&p->a, part.m, 0);
            part.b.batch_stride = 0;
            part.c.batch_stride = elements_to(&p->c, part.m, 0);
        }
        CLDF_TRY(CALL(&part, gemm, 1, BATCH(&part, a), BATCH(&part, b), part.add, BATCH(&part, c),
                      (size_t)part.batch, &queue, NULL));
        row += part.m * (p->batch == 1 ? part.batch : 1);
    }
    return CLDF_OK;
}

static cldf_status enqueue_blocks(cl_command_queue queue, const gemm *p, const cldf_memory *slots)
{
    gemm block = *p;
    CLDF_TRY(choose_block(queue, &block));
    for (int64_t term = 0; term < p->k; term += block.k) {
        if (term > 0)
            CLDF_TRY(cldf_opencl_check(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL),
                                       "clEnqueueBarrierWithWaitList"));
        for (int64_t column = 0; column < p->n; column += block.n)
            CLDF_TRY(enqueue_rows(queue, p, &block, column, term, slots));
    }
    return CLDF_OK;
}

cldf_status cldf_opencl_gemm(cl_command_queue queue, const cldf_recorded_gemm *product,
                             const cldf_memory *slots)
{
    /* CLBlast fills process-wide tables during its first calls, with no lock of its own. */
    static cldf_lock lock = CLDF_LOCK_INIT;
    cldf_lock_acquire(&lock);
    const cldf_status status = enqueue_blocks(queue, product, slots);
    cldf_lock_release(&lock);
    return status;
}
