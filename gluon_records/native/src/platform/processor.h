/* Which instructions the processor and the system allow. */
#ifndef GR_PLATFORM_PROCESSOR_H
#define GR_PLATFORM_PROCESSOR_H

#include <stdbool.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define GR_X86_64 1

#include <immintrin.h>
#ifndef __GNUC__
#include <intrin.h>
#endif

/* Whether AVX2, FMA, BMI and BMI2 can all be used. */
static inline bool gr_has_avx2(void)
{
#ifdef __GNUC__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
#else
    const int fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    const int bmi_avx2_bmi2 = 1 << 3 | 1 << 5 | 1 << 8;
    int basic[4], extended[4]; /* EAX to EDX */
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    /* The last test is whether the system saves the wide registers. */
    return (basic[2] & fma_osxsave_avx) == fma_osxsave_avx &&
           (extended[1] & bmi_avx2_bmi2) == bmi_avx2_bmi2 && (_xgetbv(0) & 6) == 6;
#endif
}

#if !defined(__GNUC__) || defined(__clang__) || __GNUC__ >= 8 /* the first GCC to know VBMI2 */
#define GR_AVX512 1

/* Whether AVX-512 F, BW, VBMI and VBMI2 can be used too. Processors before Ice Lake lack the last,
 * and slow their clocks for wide vectors. */
static inline bool gr_has_avx512(void)
{
#ifdef __GNUC__
    return gr_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512vbmi2");
#else
    const int f_bw = 1 << 16 | 1 << 30, vbmi_vbmi2 = 1 << 1 | 1 << 6, saved_registers = 0xE6;
    int extended[4];
    __cpuidex(extended, 7, 0);
    return gr_has_avx2() && (extended[1] & f_bw) == f_bw &&
           (extended[2] & vbmi_vbmi2) == vbmi_vbmi2 &&
           (_xgetbv(0) & saved_registers) == saved_registers;
#endif
}
#endif
#elif defined(__AARCH64EL__) || defined(_M_ARM64)
#define GR_NEON 1
#include <arm_neon.h>
#endif

#endif
