"""Serves the drawing page, and answers each drawing or photo with its text and scores."""

from __future__ import annotations

import contextlib
import io
import json
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socket import SOMAXCONN, socket
from socketserver import ThreadingTCPServer
from typing import TypedDict

import numpy as np

from mlpcore.images.reading.pictures import flatten, read_picture
from mlpcore.model.model import Model
from mlpcore.model.reading import Card, Reading, read_with_cards, reads_handwriting

MAX_REQUEST_BYTES = 2**20
MAX_DRAWING_PIXELS = 2**22  # the page shrinks a photo to fit both
MOST_CARDS = 200
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


class Seen(TypedDict):
    """One character as the network takes it."""

    scores: list[float] | None  # None if nothing is drawn
    seen: list[list[int]]  # from 0 to 255


class Answer(Seen):
    """What the page gets for a drawing, as JSON. Its own scores are those of the last character."""

    labels: list[str]
    text: str | None  # None if there are several characters, and the model cannot read them
    characters: list[dict[str, object]]  # as in a `Reading`
    cards: list[Seen]  # for each of those but the signs, if there are not very many


def serve(model: Model, port: int = 0) -> None:
    """Serve the page until Ctrl-C. Port 0 takes any free port."""
    with DrawingServer(model, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        print("Open that address to draw. Ctrl-C stops the server.", file=sys.stderr, flush=True)
        server.serve_forever()


class DrawingServer(ThreadingTCPServer):
    """Listens on 127.0.0.1 from the moment it is made; `serve_forever` answers."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share a port
    request_queue_size = SOMAXCONN  # the default of 5 drops connections that come together

    def __init__(self, model: Model, port: int = 0) -> None:
        if model.encoding.kind != "images" or model.labels is None:
            raise ValueError("the drawing pad needs a model that was trained on images")
        if not 0 <= port <= 65535:
            raise ValueError(f"the port must be from 0 to 65535, not {port}")
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise ValueError(f"cannot use port {port} ({error.strerror}): choose another, or 0") from None
        self.model = model
        self._reading = threading.Lock()  # one picture at a time keeps the memory bounded
        self.labels = [str(label) for label in model.labels]
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def recall(self, file: bytes) -> Answer:
        """Give the text in a picture file, with what the network sees of each character and its scores."""
        with self._reading:
            drawing = flatten(read_picture(io.BytesIO(file), MAX_DRAWING_PIXELS))
            data = self.model.encode([drawing])
            scores = self.model.outputs(data, threads=1)[0]
            reading, cards = (
                read_with_cards(self.model, drawing) if reads_handwriting(self.model) else (Reading(), [])
            )
        is_one = not np.isnan(scores).any() and np.ptp(drawing) > 0
        is_several = data.several is not None and data.several[0]
        if is_one and len(cards) != 1:  # a page can mistake a symbol for a form, or for several characters
            reading = Reading(self.labels[scores.argmax()])
            cards = [Card(data.picture(0), scores)]
        last = cards[-1] if cards and not is_one else Card(data.picture(0), scores)
        return {
            "labels": self.labels,
            "text": None if is_several and not cards else reading,
            "characters": [character._asdict() for character in reading.characters],
            "cards": list(map(_seen, cards)) if len(cards) <= MOST_CARDS else [],
            "scores": last.scores.tolist() if cards else None,
            "seen": _seen(last)["seen"],
        }

    def handle_error(self, request: socket | tuple[bytes, socket], client_address: tuple[str, int]) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a closed tab is not an error
            super().handle_error(request, client_address)


def _seen(card: Card) -> Seen:
    return {"scores": card.scores.tolist(), "seen": np.rint(255 * card.picture).astype(int).tolist()}


class _Handler(BaseHTTPRequestHandler):
    server: DrawingServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._is_local():
            self._refuse(HTTPStatus.FORBIDDEN, f"use {self.server.url}")
        elif path in _FILES:
            name, kind = _FILES[path]
            self._send(HTTPStatus.OK, kind, Path(__file__).with_name(name).read_bytes())
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "no such page")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_local():
            self._refuse(HTTPStatus.FORBIDDEN, f"use {self.server.url}")
        elif self.path != "/recall":
            self._refuse(HTTPStatus.NOT_FOUND, "no such page")
        elif not length.isdecimal():
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "the request must state its length")
        elif float(length) > MAX_REQUEST_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit is {MAX_REQUEST_BYTES:,} bytes")
        else:
            try:
                answer = self.server.recall(self.rfile.read(int(length)))
            except ValueError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, str(error))
            else:
                self._send(HTTPStatus.OK, "application/json", json.dumps(answer).encode())

    def _is_local(self) -> bool:
        """Refuse other sites' pages, which can reach loopback by a cross-site request or DNS rebinding."""
        host = self.headers.get("Host", "")
        own_page = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        return own_page and host.partition(":")[0] in ("127.0.0.1", "localhost")

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, "text/plain", reason.encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: every stroke makes many requests."""
