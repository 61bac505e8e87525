"""Where Ardour and MuseScore put the bar lines of our default MIDI tempo maps.

    apt install ardour musescore3 xvfb xauth xdotool
    python benchmarks/daws.py [BEATS...]

It tries made-up takes of each awkward kind, and any files of beats that are named. Both programs
import them with their own code, in a scratch folder and with no network. Ardour's importer is part
of its editor, so that runs on a virtual screen.

Ardour's bar lines and markers are compared with the times of the downbeats and sections, and its
bar numbers with those in our REAPER markers. MuseScore rounds each tempo to a whole BPM, so there a
downbeat is right if its wood block opens a measure, and the error in time is only reported. The
exit status is 1 if anything is wrong.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import mido
import numpy as np

from musicality import Rhythm, Section, read_beats
from musicality.formats import format_rhythm, write_beats
from musicality.playback.straightening import plan_straightening

MAX_ERROR, SHORTEST_LEAD_IN, PATIENCE_SECONDS = 0.01, 0.06, 120
HEADING = (
    "| Song | Downbeats | Tempi | On Ardour's bar lines | Worst, ms | Markers | Numbers agree "
    "| Opening MuseScore's measures | Worst, ms |\n" + "|---" * 9 + "|"
)
HIGH_WOOD_BLOCK = "instrument[@id='P1-I77']"  # MusicXML numbers drums from 1.
ARDOUR_RATE, ARDOUR_TICKS = 48_000, 1920
ARDOUR_SETTINGS = f"""<Ardour>
<Config><Option name="hide-dummy-backend" value="0"/></Config>
<Extra><AudioMIDISetup><EngineStates>
<State backend="None (Dummy)" driver="Normal Speed" device="Silence" input-device=""
 output-device="" sample-rate="{ARDOUR_RATE}" buffer-size="8192" n-periods="0" input-latency="0"
 output-latency="0" input-channels="0" output-channels="0" lm-input="" lm-output="" active="1"
 use-buffered-io="0" midi-option="No MIDI I/O" lru="1"><MIDIDevices/></State>
</EngineStates></AudioMIDISetup></Extra></Ardour>"""
# Ardour runs a session's template once its editor is open. Each import replaces the tempo map.
# A template may write no file, so its findings are saved as a comment in the session.
ARDOUR_TEMPLATE = """ardour { ["type"] = "SessionInit", name = "Import" }
function factory () return function ()
  local rows = {}
  for _, path in ipairs({%s}) do
    local files = C.StringVector()
    files:push_back(path)
    Editor:do_import(files, Editing.ImportDistinctFiles, Editing.ImportAsRegion,
      ARDOUR.SrcQuality.SrcBest, ARDOUR.MidiTrackNameSource.SMFTrackName,
      ARDOUR.MidiTempoMapDisposition.SMFTempoUse, Temporal.timepos_t(0), ARDOUR.PluginInfo(),
      ARDOUR.Track(), true)
    local map = Temporal.TempoMap.read()
    for bar = 1, %d do
      local place = map:quarters_at_bbt(Temporal.BBT_TIME(bar, 1, 0))
      rows[#rows + 1] = place:str():match("%%d+") .. " " .. map:sample_at_beats(place)
    end
  end
  Session:master_out():set_comment(table.concat(rows, "\\n"), nil)
  Session:save_state("findings", false, false, false)
end end"""
MOST_BARS = 600


@dataclass(frozen=True)
class InArdour:
    bar_lines: np.ndarray
    markers: list[tuple[float, str]]


@dataclass(frozen=True)
class InMuseScore:
    downbeats: np.ndarray
    """The times of the measures that open with a downbeat's note."""


def in_ardour(files: list[Path], home: Path) -> list[InArdour]:
    settings, log = home / ".config/ardour7", home / "ardour.log"
    (settings / "scripts").mkdir(parents=True)
    (settings / ".a7").touch()  # Without this, Ardour greets a new user.
    (settings / "config").write_text(ARDOUR_SETTINGS)
    paths = ", ".join(f'"{file}"' for file in files)
    (settings / "scripts/import.lua").write_text(ARDOUR_TEMPLATE % (paths, MOST_BARS))
    command = ["ardour", "-a", "-n", "-d", "-T", "Import", "-N", home / "session"]
    with log.open("w") as output:
        ardour = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        find = ["search", "--sync", "--onlyvisible", "--name", "MIDI Setup", "windowfocus"]
        start = ["xdotool", *find, "--sync", "sleep", "2", "key", "Return"]
        subprocess.run(start, check=True, timeout=PATIENCE_SECONDS)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (findings := home / "session/findings.ardour").exists():
            if time.monotonic() > deadline or ardour.poll() is not None:
                sys.exit(f"Ardour did not finish:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(1)
    finally:
        ardour.kill()
    session = ElementTree.parse(findings)
    rows = np.array(session.findtext(".//Comment", "").split(), float).reshape(len(files), -1, 2)
    found = []
    for file, (quarters, samples) in zip(files, rows.transpose(0, 2, 1), strict=True):
        cues = session.iterfind(f"Sources/Source[@name='{file.stem}-1.mid']//Cue")
        markers = [(int(cue.get("position").removeprefix("b")), cue.get("text")) for cue in cues]
        seconds = samples / ARDOUR_RATE
        markers = [
            (np.interp(tick / ARDOUR_TICKS, quarters, seconds), name) for tick, name in markers
        ]
        found.append(InArdour(seconds, markers))
    return found


def in_musescore(files: list[Path], home: Path) -> list[InMuseScore]:
    jobs = [
        {"in": str(file), "out": [str(file.with_suffix(s)) for s in (".mpos", ".musicxml")]}
        for file in files
    ]
    (home / "jobs.json").write_text(json.dumps(jobs))
    subprocess.run(["musescore3", "-j", home / "jobs.json"], check=True, capture_output=True)
    found = []
    for job in jobs:
        positions, score = map(ElementTree.parse, job["out"])
        milliseconds = np.array([int(event.get("position")) for event in positions.iter("event")])
        firsts = (measure.find("note") for measure in score.iter("measure"))
        accented = [note is not None and note.find(HIGH_WOOD_BLOCK) is not None for note in firsts]
        found.append(InMuseScore(milliseconds[accented] / 1000))
    return found


def song(meters: list[int], bpm: float, start: float, pickup: int = 0, feel: float = 0) -> Rhythm:
    """With `feel`, the tempo wanders, and each beat strays by about that many seconds."""
    positions = np.concatenate([np.arange(meter) + 1 for meter in [meters[0], *meters]])
    positions = positions[meters[0] - pickup :]
    random = np.random.default_rng(len(positions))
    periods = 60 / bpm * np.exp(np.cumsum(random.normal(0, feel / 2, len(positions))))
    beats = np.cumsum(periods) + random.normal(0, feel, len(positions))
    beats += start - beats[0]
    edges = [*beats[positions == 1][::8], beats[-1] + 1]
    return Rhythm(beats, positions, sections=map(Section, edges, edges[1:], "ABCDEFGHIJKL"))


def made_up() -> Iterator[tuple[str, Rhythm]]:
    for start in (0, 0.03, 0.08, 0.2, 0.37, 2.9, 31.07):
        yield f"a click from {start} s", song([4] * 64, 127.35, start)
        yield f"a band from {start} s", song([4] * 77, 112, start, feel=0.006)
    for pickup, start in ((1, 0), (1, 0.08), (2, 0.6), (3, 5.3)):
        yield f"a pickup of {pickup} from {start} s", song([4] * 32, 96, start, pickup, 0.006)
    yield "a waltz to a click", song([3] * 64, 174, 0.45)
    yield "a played waltz with a pickup", song([3] * 64, 150, 1.3, 1, 0.008)
    changing = [4] * 8 + [2] + [4] * 7 + [3] * 5 + [7] * 4 + [5, 6] + [4] * 8
    yield "changes of meter to a click", song(changing, 140, 0.9)
    yield "played changes of meter", (played := song(changing, 104, 1.7, feel=0.006))
    yield "the map of those, straightened", plan_straightening(played, 104).grid
    steady = song([4] * 32, 120, 0.7, feel=0.006).replace(sections=())
    yield "a pause", steady.replace(beats=steady.beats + 9.3 * (np.arange(128) >= 64))


def report(name: str, rhythm: Rhythm, file: Path, ardour: InArdour, score: InMuseScore) -> bool:
    """Print the song's row. False if it is wrong."""
    downbeats = rhythm.downbeats
    bars = np.abs(ardour.bar_lines - downbeats[:, None]).argmin(axis=1)
    errors = np.abs(ardour.bar_lines[bars] - downbeats)
    # A first beat that leaves no room for a lead-in goes to the very start.
    allowed = np.where(downbeats < SHORTEST_LEAD_IN, SHORTEST_LEAD_IN, MAX_ERROR)
    numbers = re.findall(r"Bar (\d+)", format_rhythm(rhythm, "reaper").decode())
    is_numbered = list(map(int, numbers)) == (bars + 1).tolist()
    marked = sum(
        text.strip() == section.text and abs(time - section.start) <= SHORTEST_LEAD_IN
        for (time, text), section in zip(ardour.markers, rhythm.sections, strict=False)
    )
    opened = len(score.downbeats)
    drift = np.abs(score.downbeats - downbeats).max() if opened == len(downbeats) else np.nan
    tempi = sum(message.type == "set_tempo" for message in mido.MidiFile(file).tracks[0])
    cells = [name, len(downbeats), tempi, (errors <= allowed).sum(), f"{1000 * errors.max():.1f}"]
    cells += [f"{marked} of {len(rhythm.sections)}", is_numbered, opened, f"{1000 * drift:.0f}"]
    print("|", " | ".join(map(str, cells)), "|")
    is_marked = marked == len(rhythm.sections)
    return (errors <= allowed).all() and is_numbered and is_marked and opened == len(downbeats)


def main() -> None:
    if sys.argv[1:2] != ["--isolated"]:
        isolated = ["unshare", "--map-root-user", "--net", "xvfb-run", "-a", sys.executable]
        sys.exit(subprocess.call([*isolated, __file__, "--isolated", *sys.argv[1:]]))
    songs = [*made_up(), *((Path(path).stem, read_beats(path)) for path in sys.argv[2:])]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, XDG_RUNTIME_DIR=folder, QT_QPA_PLATFORM="offscreen")
        files = [Path(folder, f"song{number}.mid") for number in range(len(songs))]
        for (_, rhythm), file in zip(songs, files, strict=True):
            write_beats(rhythm, file)
        imported = in_ardour(files, Path(folder)), in_musescore(files, Path(folder))
        print(HEADING)
        right = [report(*each, *rest) for each, *rest in zip(songs, files, *imported, strict=True)]
    print(f"{sum(right)} of {len(right)} are right.")
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
