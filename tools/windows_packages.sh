#!/bin/sh
# Installs Wine, the cross compilers and Wine's headers for MSVC, if they are missing.
set -eu

if command -v wine >/dev/null && command -v x86_64-w64-mingw32-gcc >/dev/null &&
    command -v clang >/dev/null && [ -d /usr/include/wine/wine/msvcrt ]; then
    exit 0
fi
if ! command -v apt-get >/dev/null; then
    echo "The Windows targets install Wine and mingw-w64 with apt. Run them on Debian." >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
$as_root apt-get update -qq
$as_root apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends \
    wine wine64 libwine-dev gcc-mingw-w64-x86-64-win32 clang
