/* f32 operands for NVIDIA's tensor cores. */
#ifndef ENGINES_SPLIT_CL
#define ENGINES_SPLIT_CL

#include "common/warp.cl"

/* An f32 operand is high + low, where high is exact in TF32. high * high takes one TF32
 * instruction. The cross terms are 2^11 times smaller, so bf16 is precise enough for them, and one
 * bf16 instruction does both: A's pair (low, whole) meets B's pair (high, low). */
typedef struct split_words {
    uint4 high, pairs;
} split_words;

INLINE split_words split(uint4 words, bool is_a)
{
    const uint4 high = (words + 0x1000u) & 0xffffe000u;
    const float4 low = as_float4(words) - as_float4(high);
    const float4 first = is_a ? low : as_float4(high), second = is_a ? as_float4(words) : low;
    return (split_words){
        high, (uint4)(pack_pair(BF16, first.x, second.x), pack_pair(BF16, first.y, second.y),
                      pack_pair(BF16, first.z, second.z), pack_pair(BF16, first.w, second.w))};
}

INLINE uint4 rounded_to_tf32(uint4 words)
{
    return (uint4)(round_to_tf32(words.x), round_to_tf32(words.y), round_to_tf32(words.z),
                   round_to_tf32(words.w));
}

#endif
