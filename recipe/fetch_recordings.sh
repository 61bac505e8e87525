#!/usr/bin/env bash
# Unpacks the music and the speech of Debian's games, without installing them.
# Usage: fetch_recordings.sh FOLDER
set -euo pipefail
mkdir -p "$1/speech" && cd "$1"

modules="bomberclone-data circuslinux-data freedroid-data gl-117-data ironseed-data madbomber-data
  njam-data open-invaders-data pekka-kana-2-data pingus-data ri-li-data rockdodger tecnoballz-data"
with_midi="planetblupi-music-midi planetblupi-music-ogg"
produced="0ad-data ardentryst asc-music btanks-data colobot-common-sounds drascula-music
  extremetuxracer-data fillets-ng-data flare-game freedroidrpg-data frozen-bubble-data
  hedgewars-data hyperrogue-music lincity-ng-data marsshooter-data megaglest-data nexuiz-music
  openclonk-data pink-pony-data singularity-music supertux-data supertuxkart-data ufoai-music
  unknown-horizons warmux-data warzone2100-music wesnoth-1.16-music widelands-data xmoto-data"
speech="speech/fillets-ng-data-cs speech/fillets-ng-data-nl"

for folder in $modules $with_midi $produced $speech; do
  [ -d "$folder" ] && continue
  package=${folder#speech/}
  apt-get download "$package"
  dpkg -x "$package"_*.deb unpacking
  rm "$package"_*.deb
  find unpacking \( -name '*.pk3' -o -name public.zip \) -type f -exec python -m zipfile -e {} unpacking/unpacked \;
  find unpacking -type f -regextype egrep ! -iregex '.*(\.(ogg|opus|mp3|mid|mod|xm|s3m|it)|copyright)' -delete
  mv unpacking "$folder"
done
