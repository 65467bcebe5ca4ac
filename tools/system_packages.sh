#!/bin/sh
# Installs the compiler and libraries that the extension needs, if they are missing.
set -eu

# Debian's Python comes without venv's installer and without its headers.
python_is_whole='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
if printf '#include <stdio.h>\n#include <jpeglib.h>\n#include <libdeflate.h>\n' |
    gcc -fsyntax-only -x c - 2>/dev/null &&
    "${PYTHON:-python3}" -c "$python_is_whole" 2>/dev/null &&
    command -v git >/dev/null; then
    exit 0
fi
if ! command -v apt-get >/dev/null; then
    echo "Install gcc, git, and Python, libjpeg-turbo and libdeflate with their headers: see docs/installing.md." >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
$as_root apt-get update -qq
$as_root apt-get install -y -qq build-essential git libdeflate-dev libjpeg-dev pkg-config \
    python3-dev python3-venv
