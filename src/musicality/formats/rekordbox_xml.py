"""The XML document of a Rekordbox collection: parsing it safely, and its tracks' locations."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from musicality import __version__
from musicality.errors import InvalidValueError
from musicality.formats.faults import UnreadableError
from musicality.formats.source import MAX_DEPTH, MAX_DOCUMENT_MEGABYTES, read_bytes

MAX_ELEMENTS = 5_000_000
_PREFIX = "file://localhost/"
_PLAYLIST = "musicality"


class _BoundedBuilder(ElementTree.TreeBuilder):
    depth = 0
    elements = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        self.elements += 1
        if self.depth > MAX_DEPTH:
            raise UnreadableError(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.elements > MAX_ELEMENTS:
            raise UnreadableError(f"more than the limit of {MAX_ELEMENTS:,} XML elements")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def parse_document(path: Path) -> tuple[Element, Element]:
    """The root and its COLLECTION."""
    parser = XMLParser(target=_BoundedBuilder(insert_comments=True), forbid_dtd=True)
    try:
        parser.feed(read_bytes(path, MAX_DOCUMENT_MEGABYTES))
        root = parser.close()
    except DefusedXmlException as error:
        raise UnreadableError("declares a DOCTYPE or entities, which are not read") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UnreadableError(f"not valid XML: {error}") from error
    collection = root.find("COLLECTION")
    if root.tag != "DJ_PLAYLISTS" or collection is None:
        raise UnreadableError("not Rekordbox XML: expected DJ_PLAYLISTS with a COLLECTION")
    return root, collection


def protect_collection(path: Path) -> None:
    """Refuse to put bare grids in place of a DJ's own export, with its cues and playlists."""
    with suppress(OSError):
        if not path.is_file():
            return
        with path.open("rb") as file:
            if b'<PRODUCT Name="rekordbox"' in file.read(1000):
                raise InvalidValueError(
                    f"{path}: is a Rekordbox collection, whose cues would be lost; "
                    "give it as --collection, and write a copy under another name"
                )


def new_document() -> tuple[Element, Element]:
    """An empty collection: the root and its COLLECTION."""
    root = Element("DJ_PLAYLISTS", Version="1.0.0")
    ElementTree.SubElement(root, "PRODUCT", Name="musicality", Version=__version__, Company="")
    return root, ElementTree.SubElement(root, "COLLECTION")


def add_tracks(root: Element, tracks: list[Element]) -> None:
    """Add them to the collection, and to a playlist through which to import them."""
    listing = _child(root, "COLLECTION")
    listing.extend(tracks)
    listing.set("Entries", str(len(listing.findall("TRACK"))))
    folder = _child(_child(root, "PLAYLISTS"), "NODE", Type="0")
    folder.attrib.setdefault("Name", "ROOT")
    playlist = _child(folder, "NODE", Name=_PLAYLIST, Type="1", KeyType="0")
    playlist.extend(Element("TRACK", Key=track.attrib["TrackID"]) for track in tracks)
    playlist.set("Entries", str(len(playlist.findall("TRACK"))))
    folder.set("Count", str(len(folder.findall("NODE"))))


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    """The first such child, which is made if there is none."""
    for child in parent.findall(tag):
        if attributes.items() <= child.attrib.items():
            return child
    return ElementTree.SubElement(parent, tag, attributes)


def document_bytes(root: Element) -> bytes:
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def location_of(audio: Path) -> str:
    path = Path(os.path.abspath(audio)).as_posix()
    # A network path, //nas/music, keeps both its slashes after the host's name.
    return _PREFIX + quote(os.fsencode(path.removeprefix("/")), safe="/:")


def path_of(track: Element) -> str:
    """The track's file, with forward slashes."""
    path = unquote(track.get("Location", ""), errors="surrogateescape").replace("\\", "/")
    path = path.removeprefix(_PREFIX[:-1]).removeprefix("file:")
    bare = path.lstrip("/")
    if bare[1:2] == ":":
        return bare
    # In file:///music the host is empty; in file://nas/music and file:////nas/music it is not.
    return f"//{bare}" if len(path) - len(bare) in (2, 4) else f"/{bare}"
