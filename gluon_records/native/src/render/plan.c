#include "plan.h"

#define MAX_EDGE (1 << 24)
#define MAX_SCALED_EDGE ((int64_t)1 << 36)

gr_plan gr_identity_pass(const int64_t size[2])
{
    gr_plan p = {.filter = GR_BILINEAR, .reduction = 1};
    for (int i = 0; i < 2; i++)
        p.source_size[i] = p.scaled_size[i] = p.keep_size[i] = p.size[i] = size[i];
    return p;
}

gr_axis gr_axis_of(const gr_plan *p, int i, int by)
{
    const int64_t start = p->source_start[i], end = start + p->source_size[i];
    const int64_t first = start / by, after = (end + by - 1) / by;
    const int64_t lead = p->source_flip[i] ? after * by - end : start - first * by;
    return (gr_axis){
        .source_flip = p->source_flip[i],
        .scaled_size = p->scaled_size[i],
        .keep_start = p->keep_start[i],
        .keep_size = p->keep_size[i],
        .flip = p->flip[i],
        .margin = p->margin[i],
        .size = p->size[i],
        .filter = p->filter,
        .window_start = first,
        .window_size = after - first,
        .origin = (double)lead / by,
        .extent = (double)p->source_size[i] / by,
    };
}

gr_span gr_span_of(const gr_axis *a, gr_reach *reach)
{
    int64_t ends[2][2];
    reach(a, 0, ends[0]);
    reach(a, a->keep_size - 1, ends[1]);
    const int64_t lowest = ends[0][0] < ends[1][0] ? ends[0][0] : ends[1][0];
    const int64_t highest = ends[0][1] > ends[1][1] ? ends[0][1] : ends[1][1];
    return (gr_span){lowest, highest - lowest + 1};
}

static bool within(int64_t start, int64_t size, int64_t limit)
{
    return start >= 0 && size >= 0 && start <= limit && size <= limit - start;
}

static bool pass_is_valid(const gr_plan *p)
{
    for (int i = 0; i < 2; i++)
        if (p->source_size[i] <= 0 || p->scaled_size[i] <= 0 || p->size[i] <= 0 ||
            p->size[i] > MAX_EDGE || p->scaled_size[i] > MAX_SCALED_EDGE ||
            !within(p->source_start[i], p->source_size[i], MAX_EDGE) ||
            !within(p->keep_start[i], p->keep_size[i], p->scaled_size[i]) ||
            !within(p->margin[i], p->keep_size[i], p->size[i]))
            return false;
    return (p->reduction == 1 || p->reduction == 2 || p->reduction == 4 || p->reduction == 8) &&
           gr_kind_of_filter(p->filter) != GR_FILTER_UNKNOWN;
}

bool gr_source_fits(const gr_plan *p, const int64_t size[2])
{
    return within(p->source_start[0], p->source_size[0], size[0]) &&
           within(p->source_start[1], p->source_size[1], size[1]);
}

bool gr_plan_is_valid(const gr_plan *passes, size_t count, size_t operation_count)
{
    for (const gr_plan *p = passes; p < passes + count; p++) {
        if (!pass_is_valid(p) || !within(0, p->operation_count, (int64_t)operation_count))
            return false;
        operation_count -= (size_t)p->operation_count;
        if (p > passes && !gr_source_fits(p, p[-1].size))
            return false;
    }
    return true;
}
