/* The inverse DCT that ../idct.h describes. */

/* The first pass keeps two more bits than a sample has, and the weights have thirteen. */
#define FIRST_SHIFT (13 - 2)
#define SECOND_SHIFT (13 + 2 + 3)
/* Below 2 ** 14, no sum of two numbers overflows in libjpeg. */
#define TOO_LARGE (-0x4000)

/* libjpeg's constants, multiplied out. They make the first four of a transform's eight points from
 * its four pairs. The last four mirror them, with the signs of the two odd pairs changed. */
static const int weights[4][4][2] = {
    {{8192, 8192}, {10703, 4433}, {2260, 6437}, {9633, 11363}},
    {{8192, -8192}, {4433, -10704}, {-6436, -11362}, {-2259, 9633}},
    {{8192, -8192}, {-4433, 10704}, {9633, 2261}, {-11362, 6437}},
    {{8192, 8192}, {-10703, -4433}, {-11363, 9633}, {-6436, 2260}},
};

VECTOR weigh(const vector pairs[4], int point, int pair)
{
    return V(madd_epi16)(pairs[pair], word_pairs(weights[point][pair][0], weights[point][pair][1]));
}

/* Eight transforms of eight points. */
TARGET GR_INLINE void transform(const vector in[4], vector out[8], int shift, int bias)
{
    const vector rounding = V(set1_epi32)(bias * (1 << shift) + (1 << (shift - 1)));
    const vector sum = V(add_epi32)(weigh(in, 0, 0), rounding);
    const vector difference = V(add_epi32)(weigh(in, 1, 0), rounding);
    const vector outer = weigh(in, 0, 1), inner = weigh(in, 1, 1);
    const vector even[4] = {V(add_epi32)(sum, outer), V(add_epi32)(difference, inner),
                            V(sub_epi32)(difference, inner), V(sub_epi32)(sum, outer)};
    for (int i = 0; i < 4; i++) {
        const vector odd = V(add_epi32)(weigh(in, i, 2), weigh(in, i, 3));
        out[i] = V(srai_epi32)(V(add_epi32)(even[i], odd), shift);
        out[7 - i] = V(srai_epi32)(V(sub_epi32)(even[i], odd), shift);
    }
}

/* From two rows in each vector to a pair of columns in each. */
TARGET GR_INLINE void transpose(const vector rows[4], vector pairs[4])
{
    vector halves[2][2];
    for (int i = 0; i < 2; i++) {
        halves[0][i] = SHUFFLE_PAIRS(rows[2 * i], rows[2 * i + 1], 0x88);
        halves[1][i] = SHUFFLE_PAIRS(rows[2 * i], rows[2 * i + 1], 0xDD);
    }
    for (int i = 0; i < 2; i++) {
        pairs[i] = first_parts(halves[i][0], halves[i][1]);
        pairs[2 + i] = second_parts(halves[i][0], halves[i][1]);
    }
}

/* The second pass. `upper` gets the samples of rows 0, 1, 4 and 5, and `lower` the others.
 * Returns the magnitudes of `rows`, or-ed together. */
VECTOR transform_rows(const vector rows[8], vector *upper, vector *lower)
{
    const vector by_rows =
        in_each_part(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    vector packed[4], pairs[4], columns[8], sides[2], magnitudes = WHOLE(setzero)();
    for (int i = 0; i < 4; i++) {
        packed[i] = V(packs_epi32)(rows[2 * i], rows[2 * i + 1]);
        magnitudes = WHOLE(or)(magnitudes, V(abs_epi16)(packed[i]));
    }
    transpose(packed, pairs);
    transform(pairs, columns, SECOND_SHIFT, CENTERJSAMPLE);
    for (int i = 0; i < 2; i++) {
        const vector *four = columns + 4 * i;
        const vector levels =
            V(packus_epi16)(V(packs_epi32)(four[0], four[1]), V(packs_epi32)(four[2], four[3]));
        sides[i] = V(shuffle_epi8)(levels, by_rows);
    }
    *upper = V(unpacklo_epi32)(sides[0], sides[1]);
    *lower = V(unpackhi_epi32)(sides[0], sides[1]);
    return magnitudes;
}

TARGET GR_INLINE void store_rows(__m256i upper, __m256i lower, uint8_t *samples, size_t stride)
{
    const __m128i two_rows[4] = {_mm256_castsi256_si128(upper), _mm256_castsi256_si128(lower),
                                 _mm256_extracti128_si256(upper, 1),
                                 _mm256_extracti128_si256(lower, 1)};
    for (int i = 0; i < 4; i++, samples += 2 * stride) {
        _mm_storel_epi64((__m128i *)samples, two_rows[i]);
        _mm_storeh_pi((__m64 *)(samples + stride), _mm_castsi128_ps(two_rows[i]));
    }
}

/* The dequantised coefficients of the blocks with these numbers. */
TARGET GR_INLINE void load_blocks(const gr_block_run *run, const size_t numbers[BLOCKS_AT_ONCE],
                                  vector pairs[4])
{
    for (int i = 0; i < 4; i++) {
        __m256i coefficients[BLOCKS_AT_ONCE];
        for (size_t n = 0; n < BLOCKS_AT_ONCE; n++)
            coefficients[n] = gr_load(run->blocks[numbers[n] * run->step] + 16 * i);
        const vector steps = for_each_block(gr_load(run->quantisation + 16 * i));
        pairs[i] = V(mullo_epi16)(join_blocks(coefficients), steps);
    }
}

/* Where the run has too few blocks to fill a vector, its last one is done again. */
GR_INLINE void number_blocks(const gr_block_run *run, size_t first, size_t distance,
                             size_t numbers[BLOCKS_AT_ONCE])
{
    for (size_t n = 0; n < BLOCKS_AT_ONCE; n++, first += distance)
        numbers[n] = first < run->count ? first : run->count - 1;
}

TARGET GR_INLINE void clear_block(JCOEF *block)
{
    for (size_t at = 0; at < DCTSIZE2; at += sizeof(vector) / sizeof *block)
        save(block + at, WHOLE(setzero)());
}

TARGET static void clear_blocks(const gr_block_run *run)
{
    for (size_t b = 0; b < run->count; b++)
        clear_block(run->blocks[b * run->step]);
}

TARGET static bool idct(const gr_block_run *shared, uint8_t *samples, size_t stride)
{
    const gr_block_run run = *shared; /* which no store can change */
    vector magnitudes = WHOLE(setzero)();
    for (size_t first = 0; first < run.count; first += BLOCKS_AT_ONCE) {
        size_t numbers[BLOCKS_AT_ONCE];
        vector pairs[4], rows[8], upper, lower;
        number_blocks(&run, first, 1, numbers);
        load_blocks(&run, numbers, pairs);
        for (size_t n = 0; n < BLOCKS_AT_ONCE; n++)
            clear_block(run.blocks[numbers[n] * run.step]);
        transform(pairs, rows, FIRST_SHIFT, 0);
        magnitudes = WHOLE(or)(magnitudes, transform_rows(rows, &upper, &lower));
        for (size_t n = 0; n < BLOCKS_AT_ONCE; n++)
            store_rows(of_block(upper, n), of_block(lower, n), samples + numbers[n] * run.spacing,
                       stride);
    }
    /* The coefficients are smaller than the largest of the first pass's results. */
    return !has_any(magnitudes, V(set1_epi16)(TOO_LARGE));
}

/* The second pass takes that row of eight blocks, as if they were the rows of one. */
TARGET static bool idct_of_row(const gr_block_run *shared, int row, uint8_t *samples)
{
    const gr_block_run run = *shared;
    vector factors[4], magnitudes = WHOLE(setzero)();
    for (int pair = 0; pair < 4; pair++) {
        const int *two = weights[row < 4 ? row : 7 - row][pair];
        const int sign = row >= 4 && pair >= 2 ? -1 : 1;
        factors[pair] = word_pairs(sign * two[0], sign * two[1]);
    }
    for (size_t first = 0; first < run.count; first += 8 * BLOCKS_AT_ONCE) {
        vector rows[8], upper, lower;
        for (size_t b = 0; b < 8; b++) {
            size_t numbers[BLOCKS_AT_ONCE];
            vector pairs[4], sum = V(set1_epi32)(1 << (FIRST_SHIFT - 1));
            number_blocks(&run, first + b, 8, numbers);
            load_blocks(&run, numbers, pairs);
            for (int pair = 0; pair < 4; pair++) {
                magnitudes = WHOLE(or)(magnitudes, V(abs_epi16)(pairs[pair]));
                sum = V(add_epi32)(sum, V(madd_epi16)(pairs[pair], factors[pair]));
            }
            rows[b] = V(srai_epi32)(sum, FIRST_SHIFT);
        }
        magnitudes = WHOLE(or)(magnitudes, transform_rows(rows, &upper, &lower));
        uint8_t made[8 * BLOCKS_AT_ONCE][DCTSIZE];
        for (size_t n = 0; n < BLOCKS_AT_ONCE; n++)
            store_rows(of_block(upper, n), of_block(lower, n), made[8 * n], DCTSIZE);
        for (size_t b = 0; b < 8 * BLOCKS_AT_ONCE && first + b < run.count; b++)
            memcpy(samples + (first + b) * run.spacing, made[b], DCTSIZE);
    }
    return !has_any(magnitudes, V(set1_epi16)(TOO_LARGE));
}
