"""Listening on a port."""

import errno
import os
import socket
import ssl
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from musicality.editor.guard import Access
from musicality.errors import MusicalityError

DEFAULT_PORT = 8448
_EVERY_ADDRESS = ("0.0.0.0", "::")


class Server:
    """Holds its port from the start, so that `address` can be opened before `run` is called."""

    def __init__(
        self,
        app: Starlette,
        access: Access,
        port: int | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> None:
        config = uvicorn.Config(
            app,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            raise MusicalityError(f"{certificate}: not a PEM certificate with its key") from error
        self._uvicorn = uvicorn.Server(config)
        self._socket = _listen(access.host, port)
        host = socket.gethostname() if access.host in _EVERY_ADDRESS else access.host
        self.address = "{}://{}:{}/{}".format(
            "https" if certificate else "http",
            f"[{host}]" if ":" in host else host,
            self._socket.getsockname()[1],
            f"?token={access.token}" if access.token else "",
        )

    def run(self) -> None:
        """Serve until Ctrl+C or `stop`."""
        with self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def _listen(host: str, port: int | None) -> socket.socket:
    """With no `port`, the usual one if it is free: the browser keeps its settings by port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = DEFAULT_PORT if port is None else port
    try:
        return socket.create_server((host, wanted), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise MusicalityError(f"cannot listen on {host}, port {wanted}: {cause}") from error
