/* What a surveyed sample adds to the mean offset that a patch follows. */
#ifndef DEFORM_CONV_HALO_SURVEY_CL
#define DEFORM_CONV_HALO_SURVEY_CL

#include "sampling/geometry.cl"

/* An infinite offset must not take the patch away from all the others. */
INLINE float4 counted_offset(point surveyed)
{
    const float y = decode(OFFSET_TYPE, surveyed.offset[0]);
    const float x = decode(OFFSET_TYPE, surveyed.offset[1]);
    return fabs(y) + fabs(x) < 0x1p12f ? (float4)(y, x, 0, 0) : 0;
}

#endif
