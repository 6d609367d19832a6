/* Remembers how much scratch recent calls needed, so that a warm one enters the library only once.
 * The GIL guards the table. If two keys ever collided, the library would still keep within the
 * workspace that it is given, or raise an error. */
#include "call.h"

enum { ENTRIES = 1024, ALIGNMENT = 256 /* The library looks for no more. */ };

static struct {
    uint64_t key;
    size_t bytes;
} table[ENTRIES];

static uint64_t mix(uint64_t key, uint64_t word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15U;
    return key ^ key >> 32U;
}

static uint64_t mix_tensor(uint64_t key, const cldf_tensor *tensor)
{
    if (!tensor)
        return mix(key, UINT64_MAX);
    key = mix(key, (uint64_t)tensor->dtype << 32U | tensor->rank << 16U |
                       tensor->memory.offset % ALIGNMENT);
    for (uint32_t i = 0; i < tensor->rank; i++)
        key = mix(mix(key, (uint64_t)tensor->shape[i]), (uint64_t)tensor->strides[i]);
    return key;
}

static uint64_t key_of(const native_call *call, const cldf_context *ctx)
{
    const native_tensors *tensors = &call->tensors;
    uint64_t key = mix(mix(0, (uintptr_t)ctx), call->op->serial);
    key = mix(key, (uint64_t)call->launch.flags << 1U | tensors->backward);
    for (int i = 0; i < call->op->operand_count; i++)
        key = mix_tensor(mix_tensor(key, tensors->operands[i]), tensors->gradients[i]);
    return mix_tensor(key, tensors->output);
}

bool native_scratch_size(const native_call *call, cldf_context *ctx, size_t *bytes)
{
    const uint64_t key = key_of(call, ctx);
    if (table[key % ENTRIES].key != key) {
        cldf_report report = CLDF_INIT(cldf_report, .scratch_bytes = 0);
        cldf_launch launch = call->launch;
        launch.flags |= CLDF_PREPARE_ONLY;
        launch.report = &report;
        if (!native_call_run(call, ctx, &launch))
            return false;
        table[key % ENTRIES].key = key;
        table[key % ENTRIES].bytes = report.scratch_bytes;
    }
    *bytes = table[key % ENTRIES].bytes;
    return true;
}
