/* Units of up to four bytes, in vectors of 16 bytes: wider ones cannot be shifted cheaply. */
#include "unfilter.h"

#include "../../kernels/avx2/avx2.h"

#ifdef GR_X86_64

#define VECTOR GR_AVX2 GR_INLINE __m128i
#define BAND 4 /* rows, each of which has a lane of four bytes */

VECTOR load(const uint8_t *at)
{
    return _mm_loadu_si128((const __m128i *)at);
}

GR_AVX2 GR_INLINE void store(uint8_t *at, __m128i bytes)
{
    _mm_storeu_si128((__m128i *)at, bytes);
}

/* Four units, each in a lane. */
VECTOR load_lanes(const uint8_t *at, size_t size)
{
    const __m128i bytes = load(at);
    const __m128i rgbx = _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1);
    return size == 1   ? _mm_cvtepu8_epi32(bytes)
           : size == 2 ? _mm_cvtepu16_epi32(bytes)
           : size == 3 ? _mm_shuffle_epi8(bytes, rgbx)
                       : bytes;
}

GR_AVX2 GR_INLINE void store_lanes(uint8_t *at, __m128i lanes, size_t step)
{
    const __m128i words = step < 4 ? _mm_packus_epi32(lanes, lanes) : lanes;
    store(at, step == 1 ? _mm_packus_epi16(words, words) : words);
}

/* Each unit plus all those before it. */
VECTOR running_sums(__m128i units, size_t step)
{
    if (step == 1)
        units = _mm_add_epi8(units, _mm_slli_si128(units, 1));
    if (step <= 2)
        units = _mm_add_epi8(units, _mm_slli_si128(units, 2));
    units = _mm_add_epi8(units, _mm_slli_si128(units, 4));
    return _mm_add_epi8(units, _mm_slli_si128(units, 8));
}

/* The last unit, in the place of each. */
VECTOR repeat_last(__m128i units, size_t step)
{
    const __m128i last = step == 1   ? _mm_set1_epi8(15)
                         : step == 2 ? _mm_set1_epi16(0x0F0E)
                                     : _mm_set1_epi32(0x0F0E0D0C);
    return _mm_shuffle_epi8(units, last);
}

/* A row whose filter is none, Sub or Up. */
GR_AVX2 GR_INLINE void undo_simple(int filter, const gr_png_rows *rows, size_t row, size_t size)
{
    const size_t step = gr_png_step(size), end = rows->unit_count * step;
    const uint8_t *in = rows->in + row * rows->in_stride;
    uint8_t *out = rows->out + row * rows->out_stride;
    const uint8_t *above = out - rows->out_stride;
    __m128i left = _mm_setzero_si128();
    for (size_t at = 0; at < end; at += 16, in += 16 / step * size) {
        __m128i units = size == 3 ? load_lanes(in, size) : load(in);
        if (filter == GR_PNG_UP)
            units = _mm_add_epi8(units, load(above + at));
        if (filter == GR_PNG_SUB) {
            units = _mm_add_epi8(running_sums(units, step), left);
            left = repeat_last(units, step);
        }
        store(out + at, units);
    }
}

VECTOR is_at_most_half(__m128i one, __m128i other)
{
    return _mm_cmpeq_epi8(_mm_subs_epu8(_mm_adds_epu8(one, one), other), _mm_setzero_si128());
}

/* Where the corner lies in the third that is nearest to one neighbour, it is the other one. */
VECTOR paeth(__m128i left, __m128i above, __m128i corner)
{
    const __m128i low = _mm_min_epu8(left, above), high = _mm_max_epu8(left, above);
    const __m128i over_low = _mm_subs_epu8(corner, low), under_high = _mm_subs_epu8(high, corner);
    const __m128i unless_high = _mm_blendv_epi8(corner, low, is_at_most_half(under_high, over_low));
    return _mm_blendv_epi8(unless_high, high, is_at_most_half(over_low, under_high));
}

/* Rounded down, where the instruction rounds up. */
VECTOR average(__m128i left, __m128i above)
{
    const __m128i is_odd = _mm_and_si128(_mm_xor_si128(left, above), _mm_set1_epi8(1));
    return _mm_sub_epi8(_mm_avg_epu8(left, above), is_odd);
}

GR_AVX2 GR_INLINE void transpose(__m128i lanes[BAND])
{
    const __m128i low[2] = {_mm_unpacklo_epi32(lanes[0], lanes[1]),
                            _mm_unpacklo_epi32(lanes[2], lanes[3])};
    const __m128i high[2] = {_mm_unpackhi_epi32(lanes[0], lanes[1]),
                             _mm_unpackhi_epi32(lanes[2], lanes[3])};
    lanes[0] = _mm_unpacklo_epi64(low[0], low[1]);
    lanes[1] = _mm_unpackhi_epi64(low[0], low[1]);
    lanes[2] = _mm_unpacklo_epi64(high[0], high[1]);
    lanes[3] = _mm_unpackhi_epi64(high[0], high[1]);
}

/* The units that a band's rows have reached, and those above them. Each row lags one unit behind
 * the row above, so that its neighbours are always finished. */
typedef struct {
    __m128i units, above;
    __m128i is_sub, is_up, is_average, is_paeth; /* all ones in the lanes of such rows */
} wavefront;

/* Moves on by one unit. The last lane of `over_band` has the unit above the first row's. */
VECTOR advance(wavefront *front, __m128i added, __m128i over_band)
{
    const __m128i left = front->units, corner = front->above;
    const __m128i above = _mm_alignr_epi8(left, over_band, 12);
    const __m128i copied =
        _mm_or_si128(_mm_and_si128(left, front->is_sub), _mm_and_si128(above, front->is_up));
    const __m128i averaged = _mm_and_si128(average(left, above), front->is_average);
    const __m128i unless_paeth = _mm_add_epi8(added, _mm_or_si128(copied, averaged));
    const __m128i chosen = _mm_and_si128(paeth(left, above, corner), front->is_paeth);
    front->above = above;
    front->units = _mm_add_epi8(unless_paeth, chosen);
    return front->units;
}

/* Four rows with any filters. In one row alone, each unit would wait for the one before it. */
GR_AVX2 GR_INLINE void undo_band(const gr_png_rows *rows, size_t first, __m128i filters,
                                 size_t size)
{
    const size_t step = gr_png_step(size), end = rows->unit_count + BAND - 1;
    const size_t in_pitch = rows->in_stride - size, out_pitch = rows->out_stride - step;
    const uint8_t *in = rows->in + first * rows->in_stride;
    uint8_t *out = rows->out + first * rows->out_stride;
    const uint8_t *above = out - rows->out_stride;
    wavefront front = {
        .is_sub = _mm_cmpeq_epi32(filters, _mm_set1_epi32(GR_PNG_SUB)),
        .is_up = _mm_cmpeq_epi32(filters, _mm_set1_epi32(GR_PNG_UP)),
        .is_average = _mm_cmpeq_epi32(filters, _mm_set1_epi32(GR_PNG_AVERAGE)),
        .is_paeth = _mm_cmpeq_epi32(filters, _mm_set1_epi32(GR_PNG_PAETH)),
    };
    for (size_t x = 0; x < end; x += 4) {
        __m128i lanes[BAND];
        for (size_t row = 0; row < BAND; row++)
            lanes[row] = load_lanes(in + row * in_pitch + x * size, size);
        if (!x) { /* the lagging rows start in the margin, where they have to make zeros */
            lanes[1] = _mm_and_si128(lanes[1], _mm_setr_epi32(0, -1, -1, -1));
            lanes[2] = _mm_and_si128(lanes[2], _mm_setr_epi32(0, 0, -1, -1));
            lanes[3] = _mm_and_si128(lanes[3], _mm_setr_epi32(0, 0, 0, -1));
        }
        transpose(lanes);
        const __m128i over_band = load_lanes(above + x * step, step);
        lanes[0] = advance(&front, lanes[0], _mm_slli_si128(over_band, 12));
        lanes[1] = advance(&front, lanes[1], _mm_slli_si128(over_band, 8));
        lanes[2] = advance(&front, lanes[2], _mm_slli_si128(over_band, 4));
        lanes[3] = advance(&front, lanes[3], over_band);
        transpose(lanes);
        for (size_t row = 0; row < BAND; row++)
            store_lanes(out + row * out_pitch + x * step, lanes[row], step);
    }
}

static inline int filter_of(const gr_png_rows *rows, size_t row)
{
    return (rows->in + row * rows->in_stride)[-1];
}

GR_AVX2 GR_INLINE void undo_rows(const gr_png_rows *rows, size_t size)
{
    const bool skips_runs = size == 1 && rows->is_flat; /* which the portable kernel does */
    for (size_t row = 0; row < rows->count; row++) {
        const int filter = filter_of(rows, row);
        if (filter == GR_PNG_NONE)
            undo_simple(GR_PNG_NONE, rows, row, size);
        else if (filter == GR_PNG_SUB)
            undo_simple(GR_PNG_SUB, rows, row, size);
        else if (filter == GR_PNG_UP)
            undo_simple(GR_PNG_UP, rows, row, size);
        else if (row + BAND > rows->count || (skips_runs && filter == GR_PNG_PAETH))
            gr_png_unfilter_row(rows, row);
        else {
            const __m128i filters = _mm_setr_epi32(filter, filter_of(rows, row + 1),
                                                   filter_of(rows, row + 2),
                                                   filter_of(rows, row + 3));
            undo_band(rows, row, filters, size);
            row += BAND - 1;
        }
    }
}

GR_AVX2 void gr_png_unfilter_avx2(const gr_png_rows *rows)
{
    if (rows->unit_size == 1)
        undo_rows(rows, 1);
    else if (rows->unit_size == 2)
        undo_rows(rows, 2);
    else if (rows->unit_size == 3)
        undo_rows(rows, 3);
    else if (rows->unit_size == 4)
        undo_rows(rows, 4);
    else
        gr_png_unfilter(rows);
}

#endif
