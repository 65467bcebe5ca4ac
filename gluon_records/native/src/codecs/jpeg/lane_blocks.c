/* Finding the true steps among those that the lanes took, and making blocks of them. */
#include "lane_steps.h"
#include "variants.h"

#ifdef GR_X86_64

#define VECTOR LANES_TARGET GR_INLINE __m256i

/* For each byte, the numbers of its bits that are set. */
static uint16_t set_bits[256][8];

void gr_prepare_lanes(void)
{
    for (int byte = 0; byte < 256; byte++)
        for (uint16_t bit = 0, count = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                set_bits[byte][count++] = bit;
}

static size_t position_of(const lane *own, size_t i)
{
    size_t position = own->positions[i / GROUP];
    for (size_t earlier = i - i % GROUP; earlier < i; earlier++)
        position += bits_of(own->tokens[earlier]);
    return position;
}

/* The sums of a coefficient's number and an advance that 16 states stand for. */
VECTOR sums_of(const gr_lanes *all, const uint16_t *states)
{
    const __m256i origin = _mm256_set1_epi16((short)(uintptr_t)all->nodes);
    const __m256i bytes = _mm256_sub_epi16(_mm256_loadu_si256((const __m256i *)states), origin);
    return _mm256_srli_epi16(_mm256_slli_epi16(bytes, 5), 8);
}

/* Lists the blocks that start in the rest of a lane, up to any unknown code. */
LANES_TARGET static size_t list_starts(gr_lanes *all, const lane *own)
{
    size_t count = 0, end = all->step_count;
    for (size_t at = own->next; at < end; at += 64) {
        /* GR_END_OF_BLOCK and GR_LONG_CODE are one bit of a sum each; GR_UNKNOWN_CODE is both. */
        uint64_t found = 0, long_codes = 0;
        for (int half = 0; half < 64; half += 32) {
            const uint16_t *states = own->states + at + half;
            const __m256i sums = _mm256_permute4x64_epi64(
                _mm256_packus_epi16(sums_of(all, states), sums_of(all, states + 16)), 0xD8);
            long_codes |= (uint64_t)(uint32_t)_mm256_movemask_epi8(sums) << half;
            found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_add_epi8(sums, sums)) << half;
        }
        const uint64_t unknown = found & long_codes;
        if (unknown && at + _tzcnt_u64(unknown) < end)
            end = at + _tzcnt_u64(unknown);
        if (end - at < 64)
            found = _bzhi_u64(found, (unsigned)(end - at));
        /* Eight steps at a time, with no branch on how many of them start a block. */
        __m128i first = _mm_set1_epi16((short)at);
        for (int eighth = 0; eighth < 8; eighth++, found >>= 8) {
            const __m128i numbers = _mm_loadu_si128((const __m128i *)set_bits[found % 256]);
            _mm_storeu_si128((__m128i *)(all->starts + count), _mm_add_epi16(first, numbers));
            count += (size_t)_mm_popcnt_u64(found % 256);
            first = _mm_add_epi16(first, _mm_set1_epi16(8));
        }
    }
    return count;
}

/* Finds a lane in which a whole MCU starts at `position`, and lists its blocks from there on.
 * Positions only grow between two runs, so the search goes on from where it last stopped. */
LANES_TARGET static bool join(gr_lanes *all, size_t position)
{
    for (; all->current < LANES; all->current++) {
        lane *own = all->lanes + all->current;
        if (own->positions[all->step_count / GROUP] <= position)
            continue;
        size_t next = own->next - own->next % GROUP;
        while (own->positions[next / GROUP + 1] <= position)
            next += GROUP;
        size_t reached = own->positions[next / GROUP];
        while (reached < position)
            reached += bits_of(own->tokens[next++]);
        if ((own->next = next) == all->step_count)
            continue;
        if (reached != position || node_number(all, own->states[next]) - mcu_start(all) >= DCTSIZE2)
            return false;
        const size_t count = list_starts(all, own);
        if (count > (size_t)all->layout->count) {
            all->start_count = count;
            all->next_start = 0;
            return true;
        }
    }
    return false;
}

LANES_TARGET GR_INLINE int dc_difference(token dc)
{
    return gr_value_at(dc, (unsigned)dc, dc >> 16 & 15);
}

/* Blocks that are not stored still move the DC levels. */
LANES_TARGET static void pass_over(const lane *own, const uint16_t *starts, size_t block_count,
                                   const gr_mcu_layout *layout, gr_cursor *cursor)
{
    const size_t stride = (size_t)layout->count;
    for (size_t first = 0; first < stride; first++) {
        unsigned sum = 0;
        for (size_t b = first; b < block_count; b += stride)
            sum += (unsigned)dc_difference(own->tokens[starts[b]]);
        cursor->last_dc[layout->component[first]] += sum;
    }
}

/* Turns the DC differences that `count` MCUs hold into levels. */
static void add_up_dc(JBLOCK *blocks, size_t count, const gr_mcu_layout *layout, gr_cursor *cursor)
{
    const int per_mcu = layout->count;
    for (size_t mcu = 0; mcu < count; mcu++)
        for (int b = 0; b < per_mcu; b++, blocks++)
            **blocks = (JCOEF)(cursor->last_dc[layout->component[b]] += (unsigned)**blocks);
}

LANES_TARGET size_t gr_lanes_read(gr_lanes *all, gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    if (!all->start_count && !join(all, cursor->position))
        return 0;
    const gr_mcu_layout *layout = all->layout;
    const lane *own = all->lanes + all->current;
    const uint16_t *starts = all->starts + all->next_start;
    const size_t available = (all->start_count - all->next_start - 1) / (size_t)layout->count;
    count = count < available ? count : available;
    const size_t block_count = count * (size_t)layout->count;

    if (!blocks)
        pass_over(own, starts, block_count, layout, cursor);
    else if (all->needs_ac)
        gr_kernels->jpeg->store_steps(all, starts[0], starts[block_count], *blocks);
    else
        for (size_t b = 0; b < block_count; b++)
            blocks[b][0] = (JCOEF)dc_difference(own->tokens[starts[b]]);
    if (blocks)
        add_up_dc(blocks, count, layout, cursor);

    cursor->position = position_of(own, starts[block_count]);
    all->next_start += block_count;
    if (count == available) {
        all->current++;
        all->start_count = 0;
    }
    return count;
}

#endif
