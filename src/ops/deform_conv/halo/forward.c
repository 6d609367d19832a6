#include "ops/deform_conv/halo/forward.h"

#include "ops/deform_conv/halo/tiles.h"
#include "ops/deform_conv/tiled/product.h"

enum { VEC = CLDF_HALO_VEC, MOST_OUTPUTS = 64, FEW_TAPS = 9 };

bool cldf_halo_blocking_forward(const cldf_device *device, const cldf_conv_problem *p,
                                cldf_halo_blocking *blocking)
{
    const cldf_halo_group group = {
        .threads = 256, .resident = 2, .stack_vectors = 4, .patch_pixels = 644, .vector_bytes = 16};
    *blocking = cldf_halo_blocking_of(device, p, group);
    return p->group_outputs <= MOST_OUTPUTS && cldf_halo_fits(device, blocking) &&
           cldf_halo_has_tiles(blocking);
}

static void run_batch(cldf_call *call, const cldf_halo_blocking *blocking,
                      const cldf_batches *batches, const cldf_image *input, cldf_span packed,
                      const cldf_image *output)
{
    const cldf_sampler *batch = &batches->batch;
    const cldf_epilogue epilogue =
        cldf_epilogue_from(cldf_conv_epilogue(blocking->p, output->groups, VEC), batches->first);
    const int64_t copies = batch->images * blocking->p->groups;
    const cldf_halo_tiles tiles = cldf_halo_tiles_for(call->device, blocking, copies);
    const cldf_spec spec =
        cldf_halo_spec(call->device, blocking, batch, "deform_conv/halo/forward.cl");
    const cldf_image_strides layout = cldf_image_vector_strides(input, VEC);
    const cldf_staging as_it_is = cldf_staging_unpadded(output);
    const bool whole_vectors =
        output->width % VEC == 0 && cldf_image_fits(output, batch->images, &as_it_is, VEC, false);
    CLDF_LAUNCH_WITH_EPILOGUE(
        call, &epilogue, &spec, "halo_forward",
        CLDF_GRID(blocking->group.threads, cldf_halo_tile_count(&tiles) * copies, 1, 1),
        CLDF_POINT_ARGS(batch), CLDF_VALUE(tiles), CLDF_VALUE(blocking->stacks),
        CLDF_SPAN(input->span), CLDF_VALUE(layout), CLDF_SPAN(packed),
        CLDF_EPILOGUE_ARGS(output->span), CLDF_VALUE(output->stride), CLDF_INT(output->width),
        CLDF_INT(whole_vectors));
}

void cldf_halo_forward(cldf_call *call, const cldf_halo_blocking *blocking)
{
    const cldf_conv_problem *p = blocking->p;
    const cldf_image whole_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image whole_output = cldf_image_of_view(&p->output, 1, p->groups);
    cldf_batches b =
        cldf_tiled_batches(call, p, cldf_mma_engine(call->device, p->dtype, call->flags));
    /* A plane for each offset group helps only the samples that miss the patch. With few taps, that
     * is not worth a copy of its own. */
    cldf_use use = cldf_tiled_input_use(call, p, &blocking->channels);
    cldf_staging interleaved = use.staging;
    interleaved.planar = false;
    if (p->taps <= FEW_TAPS && cldf_image_fits(&whole_input, p->images, &interleaved, VEC, false))
        use.staging = interleaved;
    const cldf_image *input = cldf_batches_add(&b, &whole_input, use);
    const cldf_image *output = cldf_batches_add_in_place(&b, &whole_output);
    const cldf_span packed = cldf_halo_pack_forward(call, blocking);

    cldf_batches_begin(call, &b);
    while (cldf_batches_next(call, &b))
        run_batch(call, blocking, &b, input, packed, output);
}
