"""The routes. They exist for the page alone, and may change with it in any release."""

import json
import mimetypes
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from musicality.audio import AUDIO_SUFFIXES
from musicality.datasets.inspection import declared_seconds
from musicality.editor import exports, moving, wire
from musicality.editor.server import Access, Guard
from musicality.editor.songs import PLAYBACK_RATE, Songs, UnknownSongError, key_of, playable_samples
from musicality.editor.store import AnnotationStore, BrokenAnnotationError, ConflictError
from musicality.editor.tracking import Listing, Suggester
from musicality.editor.wire import Json
from musicality.errors import MusicalityError, collected_warnings
from musicality.formats import FORMATS

_STATIC = Path(__file__).with_name("static")
_MAX_JSON_MEGABYTES = 10


class TooLargeError(MusicalityError):
    """A request's body is past its limit."""


_STATUS: dict[type, int] = {
    UnknownSongError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    BrokenAnnotationError: 422,
}


def create_app(folder: Path, model: Suggester, access: Access) -> Starlette:
    # Windows takes this type from its registry, where it is often wrong, and modules then fail.
    mimetypes.add_type("text/javascript", ".js")
    api = _Api(Songs(folder), model)
    song = "/api/songs/{key}"
    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/api/songs", api.list_songs),
            Route("/api/songs", api.upload, methods=["POST"]),
            Route("/api/songs/bin", api.list_bin),
            Route("/api/songs/bin/{number:int}", api.restore, methods=["POST"]),
            Route(song, api.read),
            Route(song, _with_json(api.save), methods=["PUT"]),
            Route(song, api.remove, methods=["DELETE"]),
            Route(song + "/name", _with_json(api.rename), methods=["PUT"]),
            Route(song + "/sound", api.sound),
            Route(song + "/suggestion", _with_json(api.suggest), methods=["POST"]),
            Route(song + "/export", _with_json(api.export), methods=["POST"]),
            Route(song + "/versions", api.versions),
            Route(song + "/versions/{stamp:int}", api.version),
        ],
        middleware=[Middleware(Guard, access)],
        exception_handlers=dict.fromkeys((MusicalityError, OSError, ClientDisconnect), api.fail),
        lifespan=api.lifespan,
    )


class _Api:
    def __init__(self, songs: Songs, model: Suggester) -> None:
        self._songs, self._model = songs, model
        self._store, self._listing = AnnotationStore(songs), Listing(songs, model)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(self._listing.close)

    def list_songs(self, request: Request) -> Response:
        rows = self._listing.rows(rescan="rescan" in request.query_params)
        limits = {
            "uploadMegabytes": moving.MAX_UPLOAD_MEGABYTES,
            "suffixes": sorted(AUDIO_SUFFIXES),
        }
        return _json(rows | limits | {"folder": self._songs.folder.name})

    async def upload(self, request: Request) -> Response:
        stem, suffix = moving.split_name(request.query_params.get("name", ""))
        with moving.landing_place(self._songs) as landed:
            with landed.open("wb") as file:
                async for chunk in _body(request, moving.MAX_UPLOAD_MEGABYTES, stem + suffix):
                    file.write(chunk)
            key = await run_in_threadpool(moving.add, self._songs, landed, stem, suffix)
        return _json({"key": key})

    def read(self, request: Request) -> Response:
        key, person = _subject(request)
        stored = self._store.read(key, person, afresh="afresh" in request.query_params)
        return _json(
            stored
            | {
                "folderKey": key_of(str(self._songs.folder)),
                "people": self._songs.people,
                "formats": exports.SUFFIXES,
                "framed": [name for name, each in FORMATS.items() if "fps" in each.takes],
            }
        )

    def save(self, request: Request, body: Json) -> Response:
        return _json(self._store.save(*_subject(request), wire.save_from_json(body)))

    def rename(self, request: Request, body: Json) -> Response:
        key = request.path_params["key"]
        with self._store.moving():
            moving.rename(self._songs, key, str(body.get("name", "")))
            return _json({"id": self._songs.find(key).id})

    def remove(self, request: Request) -> Response:
        with self._store.moving():
            return _json({"number": moving.move_to_bin(self._songs, request.path_params["key"])})

    def list_bin(self, _: Request) -> Response:
        songs = sorted(self._songs.binned().items(), reverse=True)
        return _json({"songs": [{"number": number, "id": song.id} for number, song in songs]})

    def restore(self, request: Request) -> Response:
        with self._store.moving():
            key = moving.restore(self._songs, request.path_params["number"])
            return _json({"key": key, "id": self._songs.find(key).id})

    def sound(self, request: Request) -> Response:
        audio = self._audio(request)
        samples = playable_samples(audio)
        headers = {
            "Sample-Rate": str(PLAYBACK_RATE),
            "Declared-Seconds": str(declared_seconds(audio)),
        }
        return Response(memoryview(samples), 200, headers, "application/octet-stream")

    def suggest(self, request: Request, hints: Json) -> Response:
        rhythm = self._model.suggest(self._audio(request), wire.hints_from_json(hints))
        return _json(wire.suggestion_to_json(rhythm))

    def export(self, request: Request, body: Json) -> Response:
        with collected_warnings() as warnings:
            content = exports.export(self._audio(request), body)
        headers = {"Warnings": json.dumps([self._songs.describe(each) for each in warnings])}
        return Response(content, 200, headers, "application/octet-stream")

    def versions(self, request: Request) -> Response:
        kept = self._store.list_versions(*_subject(request))
        return _json({"versions": kept})

    def version(self, request: Request) -> Response:
        return _json(self._store.read_version(*_subject(request), request.path_params["stamp"]))

    def fail(self, _: Request, error: Exception) -> Response:
        status = 500 if isinstance(error, OSError) else _STATUS.get(type(error), 400)
        return _json({"error": self._songs.describe(error)}, status)

    def _audio(self, request: Request) -> Path:
        return self._songs.audio(request.path_params["key"])


def _subject(request: Request) -> tuple[str, str | None]:
    """Which song, and whose annotation of it."""
    return request.path_params["key"], request.query_params.get("person") or None


def _with_json(
    handler: Callable[[Request, Json], Response],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        chunks = [chunk async for chunk in _body(request, _MAX_JSON_MEGABYTES, "the request")]
        with wire.understood():
            body = dict(json.loads(b"".join(chunks)))
        return await run_in_threadpool(handler, request, body)

    return endpoint


async def _body(request: Request, megabytes: int, name: str) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if max(size, int(request.headers.get("content-length", 0))) > megabytes * 2**20:
            raise TooLargeError(f"{name}: larger than the limit of {megabytes} MB")
        yield chunk


def _json(content: Json, status: int = 200) -> Response:
    # Escaped to ASCII, which also carries file names that are not valid UTF-8.
    return Response(json.dumps(content), status, media_type="application/json")
