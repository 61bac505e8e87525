"""Whether our DAWproject files are valid under the published schemas.

    apt install libxml2-utils
    git clone https://github.com/bitwig/dawproject
    python benchmarks/dawproject.py dawproject

The folder needs only Project.xsd and MetaData.xsd. The songs are those of daws.py, and the exit
status is 1 if any is not valid.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from daws import made_up

from musicality.audio import write_audio
from musicality.demo import play
from musicality.formats import format_rhythm

RATE = 8_000
SCHEMAS = {"project.xml": "Project.xsd", "metadata.xml": "MetaData.xsd"}


def is_valid(project: bytes, schemas: Path) -> bool:
    """xmllint prints what is wrong."""
    with ZipFile(io.BytesIO(project)) as archive:
        for name, schema in SCHEMAS.items():
            command = ["xmllint", "--noout", "--quiet", "--schema", schemas / schema, "-"]
            if subprocess.run(command, input=archive.read(name)).returncode:
                return False
    return True


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    valid = []
    with tempfile.TemporaryDirectory() as folder:
        for name, rhythm in made_up():
            write_audio(song := Path(folder, "song.wav"), [(play(rhythm, RATE)[None], RATE)])
            project = format_rhythm(rhythm, "dawproject", audio=song, title=name, artist="<A & B>")
            valid.append(is_valid(project, Path(sys.argv[1])))
    print(f"{sum(valid)} of {len(valid)} are valid.")
    sys.exit(not all(valid))


if __name__ == "__main__":
    main()
