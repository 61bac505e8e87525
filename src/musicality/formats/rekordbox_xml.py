"""The XML document of a Rekordbox collection: parsing it safely, and its tracks' locations."""

import os
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from musicality import __version__
from musicality.formats.faults import UnreadableError
from musicality.formats.source import MAX_DEPTH, MAX_DOCUMENT_MEGABYTES, read_bytes

MAX_ELEMENTS = 5_000_000
_PREFIX = "file://localhost/"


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


def new_document(tracks: list[Element]) -> Element:
    """A collection of `tracks`, with one playlist through which to import them."""
    root = Element("DJ_PLAYLISTS", Version="1.0.0")
    add = ElementTree.SubElement
    add(root, "PRODUCT", Name="musicality", Version=__version__, Company="")
    add(root, "COLLECTION", Entries=str(len(tracks))).extend(tracks)
    folder = add(add(root, "PLAYLISTS"), "NODE", Type="0", Name="ROOT", Count="1")
    playlist = add(
        folder, "NODE", Name="musicality", Type="1", KeyType="0", Entries=str(len(tracks))
    )
    playlist.extend(Element("TRACK", Key=track.attrib["TrackID"]) for track in tracks)
    return root


def document_bytes(root: Element) -> bytes:
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def location_of(audio: Path) -> str:
    path = Path(os.path.abspath(audio)).as_posix()
    return _PREFIX + quote(os.fsencode(path.lstrip("/")), safe="/:")


def path_of(track: Element) -> str:
    """The track's file, with forward slashes."""
    path = unquote(track.get("Location", ""), errors="surrogateescape").replace("\\", "/")
    path = path.removeprefix(_PREFIX).removeprefix("file:").lstrip("/")
    return path if path[1:2] == ":" else f"/{path}"
