#!/bin/sh
# Makes FOLDER/aarch64/bin/python, which runs Debian's arm64 Python under qemu-user, and
# FOLDER/x86_64/bin/python, which has the same versions of the same packages.
# Usage: arm_environment.sh PYTHON FOLDER
set -eu

sh tools/system_packages.sh
if ! command -v aarch64-linux-gnu-gcc >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends \
        gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fi

arm=$2/aarch64 apt=$2/apt
rm -rf "$2"
mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$arm/bin"
: >"$apt/status"

# With its own lists and status, apt takes itself for an empty arm64 machine, and leaves ours alone.
arm_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$apt" \
        -o Dir::State::Lists="$apt/lists" -o Dir::State::Status="$apt/status" \
        -o Debug::NoLocking=1 "$@"
}
arm_apt update
arm_apt install -y --download-only --no-install-recommends \
    python3 libpython3-dev libjpeg-dev libdeflate-dev libstdc++6
rm "$apt"/archives/libc6-dev_* # the cross compiler has its own
for package in "$apt"/archives/*.deb; do
    dpkg-deb -x "$package" "$arm/root"
done
rm -r "$apt"

# The script is its own sys.executable, so that worker processes are emulated too.
cat >"$arm/bin/python" <<END
#!/bin/sh
PYTHONHOME="$arm/root/usr" exec qemu-aarch64 -cpu neoverse-n1 -L "$arm/root" -0 "\$0" \\
    "$arm/root/usr/bin/python3" "\$@"
END
chmod +x "$arm/bin/python"

"$1" -m venv "$2/x86_64"
pip="$2/x86_64/bin/python -m pip --disable-pip-version-check"
$pip install -q --upgrade chardet hypothesis numpy opencv-python-headless pillow psutil pytest \
    portalocker pytest-timeout setuptools threadpoolctl tqdm
$pip freeze --all --exclude pip >"$2/requirements.txt"
version=$("$arm/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
$pip install -q -r "$2/requirements.txt" --no-deps --only-binary :all: --python-version "$version" \
    --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    --target "$arm/root/usr/lib/python3/dist-packages"
