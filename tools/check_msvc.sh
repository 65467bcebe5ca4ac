#!/bin/sh
# Checks the C as nearly as can be done without MSVC: Clang takes its place, with its macros and
# sizes of types, with Wine's copy of its headers, and with no GNU extension allowed.
# The arguments are flags that lead to the headers of Python and libjpeg-turbo for Windows.
set -eu

sources=gluon_records/native/src
stubs=$(mktemp -d)
trap 'rm -rf "$stubs"' EXIT

# MSVC's vectors are structures, which only intrinsics can work on. GCC lists those.
echo '#include <immintrin.h>' >"$stubs/all.c"
x86_64-w64-mingw32-gcc -O2 -fsyntax-only -aux-info "$stubs/functions" "$stubs/all.c"
{
    echo '#pragma once'
    for type in 64 128 128i 128d 256 256i 256d 512 512i 512d; do
        echo "typedef struct { char bytes[${type%[id]} / 8]; } __m$type;"
    done
    echo 'typedef unsigned char __mmask8; typedef unsigned long long __mmask64;'
    echo 'enum _mm_hint { _MM_HINT_NTA, _MM_HINT_T2, _MM_HINT_T1, _MM_HINT_T0 };'
    echo 'void _mm_prefetch(const char *, int); unsigned long long _xgetbv(unsigned);'
    grep -oE 'extern [^;(]* (_mm_|_mm256_|_mm512_|_[a-z]+_u[0-9])[^;]*;' "$stubs/functions" |
        sed 's/i_u\b/i/g' |
        grep -vE '__m(64 [^*]|mask(16|32)|[0-9]+b?h)|__v[0-9]|loat16|_ENUM|_u \*|_mm_prefetch'
    x86_64-w64-mingw32-gcc -O2 -E -dM "$stubs/all.c" | grep -E '^#define (_CMP_|_MM_FROUND|_MM_SHUFFLE)'
    echo '#define _MM_TRANSPOSE4_PS(a, b, c, d) (a = _mm_add_ps(b, c), b = c = d = a)'
} >"$stubs/immintrin.h"
for header in x86intrin emmintrin xmmintrin; do
    echo '#include <immintrin.h>' >"$stubs/$header.h"
done
for header in unistd dirent stdatomic; do
    echo "#error MSVC has no $header.h" >"$stubs/$header.h"
done
# What Clang accepts even in this mode. The system's headers may use it, so they come first.
{
    printf '#include <%s.h>\n' Python intrin math process setjmp stddef
    printf '#pragma GCC poison %s\n' __attribute__ __typeof__ __int128 __restrict__ _Atomic ssize_t \
        $(grep -rhoE '\b__(builtin|atomic|sync)_\w+' $sources | sort -u)
} >"$stubs/poison.h"

check() {
    clang --target=x86_64-pc-windows-msvc -fms-compatibility-version=19.30 -std=c11 -fsyntax-only \
        -Werror -Wall -Wextra -pedantic -Wvla -Wshorten-64-to-32 -Wno-language-extension-token \
        -D_UCRT -DPY_SSIZE_T_CLEAN= -isystem "$stubs" -isystem "$(clang -print-resource-dir)/include" \
        -isystem /usr/include/wine/wine/msvcrt -isystem /usr/include/wine/wine/windows \
        "$@" -include "$stubs/poison.h"
}

check "$@" $(find $sources -name '*.c' ! -name win32.c | sort)
check "$@" -DWIN32_LEAN_AND_MEAN= -include windows.h $sources/platform/win32.c

# The check has to pass the first of these, and to refuse the others.
try() {
    echo "int f(int n, __m256 v); int f(int n, __m256 v) { (void)v; $code; return n; }" |
        check "$@" -x c - 2>/dev/null
}
code='v = _mm256_add_ps(v, v)' && try "$@"
for code in 'v = v + v' 'int a[n]; (void)a' 'n = ({ 1; })' 'n = __builtin_expect(n, 0)' \
    'long a = (size_t)n; (void)a'; do
    if try "$@"; then
        echo "The check for MSVC lets this through: $code" >&2
        exit 1
    fi
done
