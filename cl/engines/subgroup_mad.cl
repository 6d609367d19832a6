/* The matrix instruction of one of AMD's or Intel's units, or a software model of it:
 *
 *   mad_sums matrix_mad(first_operand, second_operand, mad_sums, local uint *model)
 *
 * It adds the products of 16 terms. Its operands are words of two DTYPE each. A device that lacks
 * the instruction, or has it in another layout, fails to compile this file.
 *
 * The model needs THREADS * EXCHANGE_WORDS words of local memory. It holds barriers: all work-items
 * must make a call together, and a loop around a call is spelled WARP_LOOP.
 *
 * SOFTWARE_MODEL: 1 for the model. */
#ifndef ENGINES_SUBGROUP_MAD_CL
#define ENGINES_SUBGROUP_MAD_CL

typedef JOIN(uint, FIRST_WORDS) first_operand;
typedef JOIN(uint, SECOND_WORDS) second_operand;
typedef JOIN(float, MAD_SUMS) mad_sums;

#if SOFTWARE_MODEL
#include "engines/subgroup_model.cl"
#else
#define WARP_LOOP UNROLLED
#define EXCHANGE_WORDS 0

#if IS_DPAS
#ifndef cl_intel_subgroup_matrix_multiply_accumulate
#error "the compiler lacks cl_intel_subgroup_matrix_multiply_accumulate"
#endif
#define WARP_SIZE_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(LANES_M)))
#else
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WARP_SIZE_ATTRIBUTE
#endif

/* AMD's driver defines no macro for the target or its wave size, so builtins must tell. Those that
 * end in _w32 are absent with waves of 64, and gfx12 claims gfx11's without having their layout. */
#if ENGINE == CLDF_ENGINE_WMMA_GFX11
#if !__has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32) ||                                  \
    __has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12)
#error "the compiler lacks gfx11's WMMA for waves of 32"
#endif
#define MAD_F16(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(a), as_half16(b), c)
#define MAD_BF16(a, b, c)                                                                          \
    __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(a), as_short16(b), c)

#elif ENGINE == CLDF_ENGINE_WMMA_GFX12
#if !__has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12)
#error "the compiler lacks gfx12's WMMA for waves of 32"
#endif
#define MAD_F16(a, b, c)                                                                           \
    __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(a), as_half8(b), c)
#define MAD_BF16(a, b, c)                                                                          \
    __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(as_short8(a), as_short8(b), c)

#elif ENGINE == CLDF_ENGINE_MFMA
#if !__has_builtin(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k)
#error "the compiler lacks MFMA"
#endif
#define MAD_F16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(a), as_half4(b), c, 0, 0, 0)
#define MAD_BF16(a, b, c)                                                                          \
    __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(as_short4(a), as_short4(b), c, 0, 0, 0)

#else
#if ENGINE == CLDF_ENGINE_DPAS_8
#define AS_FIRST as_int8
#else
#define AS_FIRST as_short8
#endif
#define MAD_F16(a, b, c) intel_sub_group_f16_f16_matrix_mad_k16(AS_FIRST(a), as_int8(b), c)
#define MAD_BF16(a, b, c) intel_sub_group_bf16_bf16_matrix_mad_k16(AS_FIRST(a), as_int8(b), c)
#endif

INLINE mad_sums matrix_mad(first_operand a, second_operand b, mad_sums sum, local uint *unused)
{
#if DTYPE == F16
    return MAD_F16(a, b, sum);
#else
    return MAD_BF16(a, b, sum);
#endif
}
#endif

#endif
