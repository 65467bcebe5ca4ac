/* Atomic operations on plain aligned words, which may lie in memory that processes share.
 * A load acquires, a store releases, and whatever reads and writes does both. */
#ifndef GR_PLATFORM_ATOMICS_H
#define GR_PLATFORM_ATOMICS_H

#include <stdbool.h>
#include <stdint.h>

#ifndef __GNUC__
#include <intrin.h>
#endif

/* The word must be writable even for this. */
static inline int64_t gr_atomic_load(int64_t *word)
{
#ifdef __GNUC__
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#else
    return _InterlockedCompareExchange64(word, 0, 0);
#endif
}

static inline void gr_atomic_store(int64_t *word, int64_t value)
{
#ifdef __GNUC__
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
#else
    _InterlockedExchange64(word, value);
#endif
}

/* Returns the value from before. */
static inline int64_t gr_atomic_add(int64_t *word, int64_t amount)
{
#ifdef __GNUC__
    return __atomic_fetch_add(word, amount, __ATOMIC_ACQ_REL);
#else
    return _InterlockedExchangeAdd64(word, amount);
#endif
}

/* Stores `value` if the word holds `expected`. Returns what it held, so `expected` on success. */
static inline int64_t gr_atomic_compare_swap(int64_t *word, int64_t expected, int64_t value)
{
#ifdef __GNUC__
    __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return expected;
#else
    return _InterlockedCompareExchange64(word, value, expected);
#endif
}

static inline void *gr_atomic_compare_swap_pointer(void **word, void *expected, void *value)
{
#ifdef __GNUC__
    __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return expected;
#else
    return _InterlockedCompareExchangePointer(word, value, expected);
#endif
}

static inline void *gr_atomic_swap_pointer(void **word, void *value)
{
#ifdef __GNUC__
    return __atomic_exchange_n(word, value, __ATOMIC_ACQ_REL);
#else
    return _InterlockedExchangePointer(word, value);
#endif
}

#endif
