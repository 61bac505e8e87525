#!/usr/bin/env bash
# Unpacks the music of Debian's games, without installing them.
# Usage: fetch_recordings.sh FOLDER
set -euo pipefail
mkdir -p "$1" && cd "$1"

for package in hedgewars-data marsshooter-data nexuiz-music singularity-music supertux-data \
  supertuxkart-data ufoai-music warzone2100-music wesnoth-1.16-music; do
  apt-get download "$package"
  dpkg -x "$package"_*.deb "$package"
  rm "$package"_*.deb
  find "$package" -name '*.pk3' -type f -exec python -m zipfile -e {} "$package/unpacked" \;
done
