#include "common/atomic.cl"
#include "sampling/source.cl"

#if ATOMIC_ADD == 2
/* `proof` starts as 0 in the same allocation as the sums, and becomes 1 if amd_add works there. */
kernel void try_add(BUFFER(proof))
{
    amd_add((global float *)OPEN(proof), 1);
}
#define PROOF_PARAM , CONST_BUFFER(proof)
#define ADD(to, value)                                                                             \
    (*(global const float *)OPEN(proof) == 1 ? amd_add(to, value) : atomic_add_real(to, value))
#else
#define PROOF_PARAM
#define ADD atomic_add_real
#endif

/* One work-item adds one vector of one sample's gradient to the corners of its cell, in an image
 * of reals that starts with first_image. */
kernel void scatter(POINT_PARAMS, SOURCE_PARAMS, BUFFER(sums), cldf_image_strides layout,
                    int first_image, cldf_divisor vectors, cldf_rows rows PROOF_PARAM)
{
    int number = get_global_id(0);
    const int vector = peel(&number, vectors);
    const sample_id s = sample_numbered(&geometry, number);
    if (s.row >= rows.count)
        return;
    const pixel p = pixel_of_row(&geometry, rows.first + s.row);
    const located l = locate(OPEN_POINTS, p, s.group, s.tap);
    const footprint f = footprint_of(&l, &layout, p.image - first_image, s.group, vector);
    vec gradient = load_source(OPEN_SOURCE, key_of(&geometry, p, s, keys_per_row), s.group, vector);
    UNROLLED (int k = 0; k < CORNERS; k++)
        if (f.at[k] != NOWHERE)
            UNROLLED (int i = 0; i < VEC; i++)
                ADD((global real *)(VECTORS(global vec, OPEN(sums)) + f.at[k]) + i,
                    f.weight[k] * ELEMENT(gradient, i));
}
