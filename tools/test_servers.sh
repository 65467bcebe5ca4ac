#!/bin/sh
# Installs MinIO and nginx from conda-forge into .venvs/servers, if they are missing.
set -eu

folder="$(cd "$(dirname "$0")/.." && pwd)/.venvs/servers"
if [ -x "$folder/bin/minio" ] && [ -x "$folder/sbin/nginx" ]; then
    exit 0
fi
for installer in micromamba mamba conda; do
    if command -v $installer >/dev/null; then
        rm -rf "$folder"
        exec $installer create -y -q -p "$folder" --override-channels -c conda-forge minio-server nginx
    fi
done
echo "MinIO and nginx come from conda-forge. Install micromamba or conda, then run this again." >&2
exit 1
