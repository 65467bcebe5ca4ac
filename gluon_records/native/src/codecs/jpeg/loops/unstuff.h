/* Removing the zero that follows each 0xFF of a scan. */

TARGET static size_t unstuff(const uint8_t **coded, const uint8_t *end, uint8_t *plain, size_t most)
{
    /* `last` has been copied or dropped already. A vector is of the bytes after it. */
    const uint8_t *last = *coded;
    const size_t reach = 2 * sizeof(vector) + 2; /* of `copy_without`, from there */
    size_t size = 0;
    if ((size_t)(end - last) < reach || most <= sizeof(vector))
        return 0;
    const uint8_t *const stop = end - reach;
    plain[size++] = *last;
    for (; last <= stop && size + sizeof(vector) <= most; last += sizeof(vector)) {
        const uint64_t after_ones = where_equal(last, -1);
        const bool has_marker = after_ones & ~where_equal(last + 1, 0);
        if (has_marker)
            break;
        copy_without(last + 1, after_ones, plain + size);
        size += sizeof(vector) - (size_t)_mm_popcnt_u64(after_ones);
    }
    /* What a last 0xFF means depends on the next byte, so it is given back. */
    const bool is_open = *last == 0xFF;
    *coded = last + !is_open;
    return size - is_open;
}
