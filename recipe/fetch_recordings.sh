#!/usr/bin/env bash
# Unpacks the music of Debian's games, without installing them.
# Usage: fetch_recordings.sh FOLDER
set -euo pipefail
mkdir -p "$1" && cd "$1"

modules="bomberclone-data circuslinux-data freedroid-data gl-117-data ironseed-data madbomber-data
  njam-data open-invaders-data pekka-kana-2-data pingus-data ri-li-data rockdodger tecnoballz-data"
with_midi="planetblupi-music-midi planetblupi-music-ogg"
produced="drascula-music hedgewars-data marsshooter-data nexuiz-music singularity-music
  supertux-data supertuxkart-data ufoai-music warzone2100-music wesnoth-1.16-music"

for package in $modules $with_midi $produced; do
  [ -d "$package" ] && continue
  apt-get download "$package"
  dpkg -x "$package"_*.deb unpacking
  rm "$package"_*.deb
  find unpacking -name '*.pk3' -type f -exec python -m zipfile -e {} unpacking/unpacked \;
  find unpacking -type f -regextype egrep ! -iregex '.*(\.(ogg|opus|mp3|mid|mod|xm|s3m|it)|copyright)' -delete
  mv unpacking "$package"
done
