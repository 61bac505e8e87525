#!/usr/bin/env bash
# Renders the shipped model's training corpus into ./corpus. docs/model-card.md lists what it needs.
# Usage: render.sh MIDI_FOLDER    (which holds lakh, pop909, pop909_phrases and groove)
set -u
midi=$1
sounds=${SOUNDS:-/usr/share/sounds}
drums=${DRUM_SAMPLES:-/usr/share/hydrogen/data/drumkits}

# A skipped MIDI file gives exit status 1, so a failure does not stop the script.
render() {
  musicality data render "$1" "corpus/$2" "${@:3}" --jobs "${JOBS:-2}" \
    --soundfont "$sounds/sf2/FluidR3_GM.sf2" \
    --soundfont "$sounds/sf2/TimGM6mb.sf2" \
    --soundfont "$sounds/sf3/MuseScore_General_Lite.sf3" \
    --drum-samples "$drums" --drummers "$midi/groove" --phrases "$midi/pop909_phrases"
}

render "$midi/lakh"   lakh
render "$midi/pop909" pop909        --count 2300
render accompaniment  accompaniment --count 1200
render sketch         sketch        --count 1600
render beatless       beatless      --count 200

render machine        machine               --count 900  --seed 1
render odd            odd                   --count 600  --seed 1
render shuffle        shuffle               --count 350  --seed 5 --style live
render "$midi/lakh"   loud/lakh             --count 1100 --seed 2 --style loud
render groove         loud/groove           --count 150  --seed 2 --style loud
render "$midi/lakh"   concert/lakh          --count 600  --seed 3 --style concert
render chamber        concert/chamber       --count 500  --seed 3 --style concert
render symphonic      concert/symphonic     --count 700  --seed 3 --style concert
render swing          live/swing            --count 500  --seed 4 --style live
render accompaniment  live/accompaniment    --count 400  --seed 4 --style live
render "$midi/lakh"   live/lakh             --count 1300 --seed 4 --style live

# POP909 has the only phrase labels made by people, so more of it is held out, to score counts on.
musicality data split corpus/pop909 --part train=0.75 --part validation=0.1 --part test=0.15

# The held-out songs again, whole, for benchmarks/counts.py.
for song in $(python -c "
from musicality.datasets import open_dataset
for part in ('validation', 'test'):
    tracks = open_dataset('corpus/pop909', split=part).tracks
    print(*{track.meta.artist for track in tracks if track.read().counts.any()})
"); do
  mkdir -p held-out && cp -r "$midi/pop909/$song" held-out/
done
render held-out pop909-whole --seconds 0
cp corpus/pop909/splits.json corpus/pop909-whole/
