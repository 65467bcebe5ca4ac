#include "vectors.h"

bool gr_vectors;

bool gr_use_vectors(bool wanted)
{
#if defined(GR_X86_VECTORS)
    gr_vectors = wanted && gr_has_avx2();
#elif defined(GR_NEON)
    gr_vectors = wanted;
#else
    (void)wanted;
#endif
    return gr_vectors;
}
