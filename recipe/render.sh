#!/usr/bin/env bash
# Renders the shipped model's training corpus into ./corpus. docs/model-card.md lists what it needs.
# Usage: render.sh MIDI_FOLDER RECORDINGS
# The first holds lakh, pop909, pop909_phrases and groove. fetch_recordings.sh makes the second.
# Each line is a shard of under 1 GB, and a second run makes only the tracks that are missing.
set -u
midi=$1
voices=$2/speech
sounds=${SOUNDS:-/usr/share/sounds}
drums=${DRUM_SAMPLES:-/usr/share/hydrogen/data/drumkits}

# A skipped MIDI file gives exit status 1, so a failure does not stop the script.
render() {
  musicality data render "$1" "${into:-corpus}/$2" --flac --seconds 26 --jobs "${JOBS:-2}" "${@:3}" \
    --soundfont "$sounds/sf2/FluidR3_GM.sf2" \
    --soundfont "$sounds/sf2/TimGM6mb.sf2" \
    --soundfont "$sounds/sf3/MuseScore_General_Lite.sf3" \
    --voices "$voices" --drum-samples "$drums" \
    --drummers "$midi/groove" --phrases "$midi/pop909_phrases"
}

render club           club                  --count 300 --seed 41 --style club
render latin          latin                 --count 110 --seed 41 --style ballroom
render machine        machine/plain         --count 200 --seed 41
render odd            machine/odd           --count 90  --seed 41
render compound       compound              --count 220 --seed 41
render rap            rap                   --count 120 --seed 41 --style club
render beatless       beatless              --count 220 --seed 41
render "$midi/lakh"   band/lakh             --count 600 --seed 42
render "$midi/pop909" pop909                --count 130 --seed 42
render "$midi/lakh"   band/loud             --count 270 --seed 43 --style loud
render groove         band/groove           --count 90  --seed 43 --style loud
render two-beat       two-beat              --count 200 --seed 43 --style loud
render "$midi/lakh"   live/lakh             --count 520 --seed 44 --style live
render accompaniment  live/accompaniment    --count 300 --seed 44 --style live
render swing          live/swing            --count 450 --seed 44 --style live
render shuffle        live/shuffle          --count 110 --seed 44 --style live
render blues          live/blues            --count 170 --seed 44 --style live
render "$midi/lakh"   concert/lakh          --count 260 --seed 45 --style concert
render chamber        concert/chamber       --count 150 --seed 45 --style concert
render symphonic      concert/symphonic     --count 200 --seed 45 --style concert

# POP909 has the only phrase labels made by people, so more of it is held out, to score counts on.
musicality data split corpus/pop909 --part train=0.75 --part validation=0.1 --part test=0.15
python "$(dirname "$0")/hold_out.py" "$midi" held-out

into=validation
render held-out/lakh  clips/band    --count 70 --seed 21
render held-out/lakh  clips/live    --count 70 --seed 22 --style live
render held-out/lakh  clips/concert --count 50 --seed 23 --style concert
render held-out/lakh  clips/loud    --count 60 --seed 28 --style loud
render chamber        clips/chamber --count 15 --seed 25 --style concert
render held-out/pop909-validation clips/pop909 --count 40 --seed 24
render swing          clips/swing   --count 40 --seed 25 --style live
render shuffle        clips/shuffle --count 20 --seed 25 --style live
render symphonic      clips/symphonic --count 25 --seed 25 --style concert
render club           clips/club    --count 30 --seed 25 --style club
render latin          clips/latin   --count 20 --seed 25 --style ballroom
render odd            clips/odd     --count 15 --seed 25
render compound       clips/compound --count 20 --seed 25
render blues          clips/blues   --count 20 --seed 25 --style live
render two-beat       clips/two-beat --count 15 --seed 25 --style loud
render rap            clips/rap     --count 10 --seed 25 --style club
render beatless       clips/beatless --count 15 --seed 25
render held-out/pop909-validation pop909 --seconds 0 --seed 26

into=test
render held-out/pop909-test pop909 --seconds 0 --seed 27
render groove band --seconds 0 --seed 27 --count 20
render club   band --seconds 0 --seed 27 --count 10 --style club
