/* The sizes of a bundle's weights at one tap. For each vector of results, a lane holds one word of
 * B for each vector of the weight group.
 *
 * WIDTH: the channels of a weight group: 4, 8, 16 or 32. */
#ifndef DEFORM_CONV_GROUPED_FRAGMENTS_CL
#define DEFORM_CONV_GROUPED_FRAGMENTS_CL

#include "common/vector.cl"
#include "deform_conv/grouped/params.h"

#define BUNDLE_VECTORS (CLDF_BUNDLE_CHANNELS / VEC)
#define GROUP_VECTORS MAX(WIDTH / VEC, 1)
#define WEIGHT_VECTORS (BUNDLE_VECTORS * GROUP_VECTORS / 4) /* Of one lane. */
STATIC_ASSERT(VEC == 8 && SHORT_DATA, a_vector_is_a_matrix_line);

#endif
