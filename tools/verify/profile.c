#include "verify/profile.h"

#include "base/arith.h"
#include "base/error.h"
#include "verify/case.h"

#include <stdio.h>
#include <string.h>

/* 0 leaves a fact as it is. */
static const struct word {
    const char *name;
    bool gpu, minimal, emulated, native, wide, aligned;
    int capability, vector_width, group_size, kernel_group_size, local_kib, large_kib;
    cldf_matrix_unit unit; /* The word is then also the architecture. */
} words[] = {
    {.name = "exact"},
    {"gpu", .gpu = true, .local_kib = 48},
    {"small", .gpu = true, .minimal = true, .group_size = 64, .local_kib = 16},
    {"group256", .gpu = true, .group_size = 256, .local_kib = 64},
    {"local32", .gpu = true, .local_kib = 32},
    {"kernel128", .gpu = true, .kernel_group_size = 128, .local_kib = 48},
    {"emulated", .emulated = true},
    {"sm75", .gpu = true, .emulated = true, .capability = 75, .local_kib = 48},
    {"sm80", .gpu = true, .emulated = true, .capability = 80, .local_kib = 48},
    {"sm86", .gpu = true, .emulated = true, .capability = 86, .local_kib = 48},
    {"sm90", .gpu = true, .emulated = true, .capability = 90, .local_kib = 48},
    {"gfx1100", .gpu = true, .emulated = true, .unit = CLDF_UNIT_WMMA_GFX11, .group_size = 256,
     .local_kib = 64},
    {"gfx1201", .gpu = true, .emulated = true, .unit = CLDF_UNIT_WMMA_GFX12, .group_size = 256,
     .local_kib = 64},
    {"gfx90a", .gpu = true, .emulated = true, .unit = CLDF_UNIT_MFMA, .group_size = 256,
     .local_kib = 64},
    {"gfx942", .gpu = true, .emulated = true, .unit = CLDF_UNIT_MFMA, .group_size = 256,
     .local_kib = 64},
    {"dg2", .gpu = true, .emulated = true, .unit = CLDF_UNIT_DPAS_8, .local_kib = 64},
    {"xe2", .gpu = true, .emulated = true, .unit = CLDF_UNIT_DPAS_16, .local_kib = 64},
    {"native", .native = true}, /* Words apply in this order, so it undoes their model. */
    {"large99", .large_kib = 99},
    {"large163", .large_kib = 163},
    {"large226", .large_kib = 226},
    {"vector4", .vector_width = 4},
    {"vector8", .vector_width = 8},
    {"vector16", .vector_width = 16},
    {"wide", .wide = true},
    {"aligned", .aligned = true},
};

cldf_status verify_profile_parse(const char *text, unsigned *profile)
{
    while (text && *text) {
        const size_t length = strcspn(text, ",");
        const char *names[CLDF_COUNT(words) + 1] = {0};
        for (size_t i = 0; i < CLDF_COUNT(words); i++)
            names[i] = words[i].name;
        int64_t bit = 0;
        if (verify_word_read(names, text, length, &bit) != CLDF_OK)
            return cldf_invalid("\"%.*s\" is no profile; there are %s", (int)length, text,
                                cldf_last_error());
        *profile |= 1U << bit;
        text += length + (text[length] == ',');
    }
    return CLDF_OK;
}

static int64_t lowered(int64_t value, int64_t limit)
{
    return limit ? cldf_min(value, limit) : value;
}

static void apply(const struct word *word, cldf_device *device)
{
    if (word->gpu) {
        device->family = word->capability ? CLDF_FAMILY_NVIDIA : CLDF_FAMILY_GPU;
        device->nvidia_capability = word->capability;
        device->large_local_bytes = 0;
        device->matrix_unit = word->unit;
        snprintf(device->architecture, sizeof device->architecture, "%s",
                 word->unit ? word->name : "");
    }
    if (word->capability)
        snprintf(device->architecture, sizeof device->architecture, "sm_%d", word->capability);
    if (word->minimal) {
        device->max_alloc_bytes = cldf_min(device->max_alloc_bytes, 128 << 20);
        device->fp64 = false;
        device->atomic_add = CLDF_ATOMIC_COMPARE_AND_SWAP;
        device->atomic_reason = "the test profile has OpenCL 1.2 only";
    }
    if (word->large_kib)
        device->large_local_bytes = word->large_kib << 10;
    if (word->vector_width)
        device->float_vector_width = word->vector_width;
    if (word->kernel_group_size)
        device->kernel_group_limit = word->kernel_group_size;
    device->max_group_size = (int)lowered(device->max_group_size, word->group_size);
    device->local_bytes = lowered(device->local_bytes, word->local_kib << 10);
    device->emulate_tensor_cores =
        !word->native && (device->emulate_tensor_cores || word->emulated);
    device->always_wide |= word->wide;
    device->check_alignment |= word->aligned;
}

void verify_profile_apply(unsigned profile, cldf_device *device)
{
    for (size_t bit = 0; bit < CLDF_COUNT(words); bit++)
        if (profile >> bit & 1)
            apply(&words[bit], device);
}
