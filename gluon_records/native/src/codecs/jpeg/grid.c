#include "grid.h"

gr_grid gr_grid_of(j_decompress_ptr info)
{
    const int across = info->comps_in_scan == 1 ? 1 : info->max_h_samp_factor;
    const int down = info->comps_in_scan == 1 ? 1 : info->max_v_samp_factor;
    return (gr_grid){
        .width = info->image_width,
        .height = info->image_height,
        .mcu_width = DCTSIZE * across,
        .mcu_height = DCTSIZE * down,
        .columns = gr_divide_up(info->image_width, DCTSIZE * across),
        .rows = gr_divide_up(info->image_height, DCTSIZE * down),
    };
}

gr_box gr_window_of(const gr_grid *grid, const gr_pixels *pixels)
{
    const gr_box box = pixels->box;
    const int64_t width = grid->mcu_width / pixels->reduction;
    const int64_t height = grid->mcu_height / pixels->reduction;
    /* Chroma upsampling reads neighbours, and changes method on rows of under three samples. */
    const int64_t x_margin = grid->mcu_width > DCTSIZE ? 3 * grid->mcu_width / DCTSIZE : 0;
    const int64_t y_margin = grid->mcu_height > DCTSIZE ? gr_divide_up(2, pixels->reduction) : 0;
    const int64_t left = (box.x - gr_least(box.x, x_margin)) / width;
    const int64_t top = (box.y - gr_least(box.y, y_margin)) / height;
    const int64_t right = gr_divide_up(box.x + box.width + x_margin, width);
    const int64_t bottom = gr_divide_up(box.y + box.height + y_margin, height);
    return (gr_box){left, top, gr_least(right, grid->columns) - left,
                    gr_least(bottom, grid->rows) - top};
}

/* Sets again all that libjpeg has derived from the size in the header. */
void gr_shrink_to_window(j_decompress_ptr info, const gr_grid *grid, gr_box window)
{
    const int64_t width =
        gr_least(window.width * grid->mcu_width, grid->width - window.x * grid->mcu_width);
    const int64_t height =
        gr_least(window.height * grid->mcu_height, grid->height - window.y * grid->mcu_height);
    info->image_width = (JDIMENSION)width;
    info->image_height = (JDIMENSION)height;
    info->total_iMCU_rows = (JDIMENSION)gr_divide_up(height, info->max_v_samp_factor * DCTSIZE);
    for (int c = 0; c < info->num_components; c++) {
        jpeg_component_info *component = info->comp_info + c;
        const int64_t across =
            gr_divide_up(width * component->h_samp_factor, info->max_h_samp_factor);
        const int64_t down =
            gr_divide_up(height * component->v_samp_factor, info->max_v_samp_factor);
        component->downsampled_width = (JDIMENSION)across;
        component->downsampled_height = (JDIMENSION)down;
        /* Whole MCUs, so that libjpeg's rows have room for every block of the last. */
        component->width_in_blocks =
            (JDIMENSION)(window.width * (info->comps_in_scan > 1 ? component->h_samp_factor : 1));
        component->height_in_blocks = (JDIMENSION)gr_divide_up(down, DCTSIZE);
    }
}
