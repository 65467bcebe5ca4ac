/* The conversion that ../ycbcr.h describes.
 *
 * A step takes a vector of pixels. As words, those are two vectors: `half` 0 has the first eight of
 * each part's sixteen, and `half` 1 the others. */

#define NEUTRAL 128

VECTOR widened(vector levels, int half)
{
    const vector zero = WHOLE(setzero)();
    return half ? V(unpackhi_epi8)(levels, zero) : V(unpacklo_epi8)(levels, zero);
}

/* For each pixel from `x` on, the nearest subsampled level of the row and the next nearest. */
VECTOR two_nearest(const uint8_t *samples, size_t x, int half)
{
    const __m128i first = _mm_setr_epi8(1, 0, 1, 2, 2, 1, 2, 3, 3, 2, 3, 4, 4, 3, 4, 5);
    const __m128i second = _mm_setr_epi8(5, 4, 5, 6, 6, 5, 6, 7, 7, 6, 7, 8, 8, 7, 8, 9);
    return V(shuffle_epi8)(load_parts(samples + x / 2 - 1, 8), in_each_part(half ? second : first));
}

/* One channel at the pixels from `x` on, less NEUTRAL. */
VECTOR chroma_at(const gr_ycbcr_row *row, int channel, size_t x, int half, bool subsampled,
                 vector bias)
{
    if (!subsampled)
        return V(sub_epi16)(widened(load(row->nearest[channel] + x), half), V(set1_epi16)(NEUTRAL));
    /* On each axis, the nearest sample weighs three times as much as the next. */
    const vector nearest =
        V(maddubs_epi16)(two_nearest(row->nearest[channel], x, half), V(set1_epi16)(3 << 8 | 9));
    const vector farther =
        V(maddubs_epi16)(two_nearest(row->farther[channel], x, half), V(set1_epi16)(1 << 8 | 3));
    return V(srai_epi16)(V(add_epi16)(V(add_epi16)(nearest, farther), bias), 4);
}

/* Luma plus chroma times 1 + `fraction` / 2 ** 15. */
VECTOR red_or_blue(vector luma, vector chroma, short fraction)
{
    return V(add_epi16)(V(add_epi16)(luma, chroma),
                        V(mulhrs_epi16)(chroma, V(set1_epi16)(fraction)));
}

VECTOR green(vector luma, vector cb, vector cr)
{
    /* -0.34414 and 1 - 0.71414, times 2 ** 16. */
    const vector factors = word_pairs(-22554, 18734), half = V(set1_epi32)(1 << 15);
    const vector low = V(madd_epi16)(V(unpacklo_epi16)(cb, cr), factors);
    const vector high = V(madd_epi16)(V(unpackhi_epi16)(cb, cr), factors);
    const vector change = V(packs_epi32)(V(srai_epi32)(V(add_epi32)(low, half), 16),
                                         V(srai_epi32)(V(add_epi32)(high, half), 16));
    return V(add_epi16)(V(sub_epi16)(luma, cr), change);
}

TARGET GR_INLINE void save_interleaved(const vector rgb[3], gr_format format, uint8_t *out)
{
    vector four[4]; /* RGBX pixels in each part */
    for (int half = 0; half < 2; half++) {
        const vector red_green =
            half ? V(unpackhi_epi8)(rgb[0], rgb[1]) : V(unpacklo_epi8)(rgb[0], rgb[1]);
        four[2 * half] = V(unpacklo_epi16)(red_green, widened(rgb[2], half));
        four[2 * half + 1] = V(unpackhi_epi16)(red_green, widened(rgb[2], half));
    }
    if (format == GR_RGBX) {
        for (int i = 0; i < 4; i++)
            save_parts(out + 16 * i, 16 * GR_RGBX, four[i]);
        return;
    }
    const __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    for (int i = 0; i < 4; i++)
        four[i] = V(shuffle_epi8)(four[i], in_each_part(order));
    const vector packed[3] = {
        WHOLE(or)(four[0], V(bslli_epi128)(four[1], 12)),
        WHOLE(or)(V(bsrli_epi128)(four[1], 4), V(bslli_epi128)(four[2], 8)),
        WHOLE(or)(V(bsrli_epi128)(four[2], 8), V(bslli_epi128)(four[3], 4)),
    };
    for (int i = 0; i < 3; i++)
        save_parts(out + 16 * i, 16 * GR_RGB, packed[i]);
}

TARGET GR_INLINE void convert(gr_ycbcr_row row, bool subsampled, vector bias, size_t count,
                              gr_format format, size_t plane_pitch, uint8_t *out)
{
    for (size_t x = 0; x < count; x += sizeof(vector)) {
        vector words[2][3], rgb[3];
        for (int half = 0; half < 2; half++) {
            const vector luma = widened(load(row.luma + x), half);
            const vector cb = chroma_at(&row, 0, x, half, subsampled, bias);
            const vector cr = chroma_at(&row, 1, x, half, subsampled, bias);
            /* 1.402 and 1.772. For every level these round as libjpeg's longer constants do. */
            words[half][0] = red_or_blue(luma, cr, 13173);
            words[half][1] = green(luma, cb, cr);
            words[half][2] = red_or_blue(luma, cb, 25297);
        }
        for (int c = 0; c < 3; c++)
            rgb[c] = V(packus_epi16)(words[0][c], words[1][c]);
        if (plane_pitch)
            for (size_t c = 0; c < 3; c++)
                save(out + c * plane_pitch + x, rgb[c]);
        else
            save_interleaved(rgb, format, out + x * format);
    }
}

TARGET static void convert_ycbcr(const gr_ycbcr_row *row, gr_subsampling subsampling, size_t count,
                                 gr_format format, size_t plane_pitch, uint8_t *out)
{
    /* libjpeg rounds even and odd columns differently, so that the errors cancel. */
    const vector rounding = subsampling == GR_420 ? word_pairs(8, 7) : word_pairs(4, 8);
    const vector bias = V(sub_epi16)(rounding, V(set1_epi16)(16 * NEUTRAL));
    /* Each call is compiled for its case. */
#define CONVERT(format, plane_pitch)                                                               \
    (subsampling == GR_444 ? convert(*row, false, bias, count, format, plane_pitch, out)           \
                           : convert(*row, true, bias, count, format, plane_pitch, out))
    if (plane_pitch)
        CONVERT(format, plane_pitch);
    else if (format == GR_RGB)
        CONVERT(GR_RGB, 0);
    else
        CONVERT(GR_RGBX, 0);
}
