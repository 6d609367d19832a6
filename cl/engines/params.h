/* The values of ENGINE and MMA_FORMAT. */
#ifndef CLDF_CL_ENGINES_PARAMS_H
#define CLDF_CL_ENGINES_PARAMS_H

#define CLDF_ENGINE_PLAIN 0
#define CLDF_ENGINE_MMA 1
#define CLDF_ENGINE_WGMMA 2
#define CLDF_ENGINE_WGMMA_SPLIT 8
#define CLDF_ENGINE_WGMMA_TF32 9
/* The rest share engines/subgroup.cl. */
#define CLDF_ENGINE_WMMA_GFX11 3
#define CLDF_ENGINE_WMMA_GFX12 4
#define CLDF_ENGINE_MFMA 5
#define CLDF_ENGINE_DPAS_8 6
#define CLDF_ENGINE_DPAS_16 7

#define CLDF_MMA_SHORT 0 /* f16 or bf16. */
#define CLDF_MMA_SPLIT 1 /* f32, with each operand split in two. */
#define CLDF_MMA_TF32 2  /* f32 rounded to TF32. */

#endif
