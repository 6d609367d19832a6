/* Where fused attention keeps what it works out ahead for each row: its *frame*.
 *
 * SOFTMAX: 1 if masks are logits.  REFERENCES: the numbers of a reference, 2 or 4; or 0.
 * OWN_SOFTMAX: 1 if the kernel works out the normalisers itself, and frames have none.
 *
 * A frame holds reals. With SOFTMAX, each group has its *normaliser*: its largest logit, and the
 * reciprocal of the sum of its exponentials. With REFERENCES, each level then has the pixel that
 * the reference lies in and the position within it, as (y, x) each; and for a box, the pixels per
 * unit of offset. */
#ifndef SAMPLING_ANCHORS_FRAMES_CL
#define SAMPLING_ANCHORS_FRAMES_CL

#ifndef SOFTMAX
#define SOFTMAX 0
#define REFERENCES 0
#endif
#ifndef OWN_SOFTMAX
#define OWN_SOFTMAX 0
#endif
#define FRAME_LEVEL_SIZE (2 * REFERENCES)

typedef JOIN(REAL_NAME, 2) real2;

INLINE index_t frame_group_at(const cldf_attention_anchor *anchor, int row, int group)
{
    return row * (index_t)anchor->frame_size + 2 * group;
}

INLINE index_t frame_level_at(const cldf_attention_anchor *anchor, int row, int level)
{
    return row * (index_t)anchor->frame_size + anchor->frame_levels + FRAME_LEVEL_SIZE * level;
}

INLINE real softmax_weight(real logit, real2 normaliser)
{
#if PTX && DTYPE != F64
    /* The exponent's rounding shows only in weights that are too small to matter. */
    float power;
    __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"((logit - normaliser.x) * M_LOG2E_F));
    return power * normaliser.y;
#else
    return exp(logit - normaliser.x) * normaliser.y;
#endif
}

#endif
