"""A library's IIIF server on 127.0.0.1, which serves only the sizes that it lists and misbehaves on request."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2

from tests.sources.material import encoded, writing

SIZES = (150, 75), (600, 300), (4000, 2000), (8000, 4000)


def canvas(base, number, label, version=3):
    service, image = f"{base}/image/{number}", f"{base}/plain/{number}.jpg"
    if version == 2:
        resource = {"@id": image, "@type": "dctypes:Image", "service": {"@id": service}}
        return {"@type": "sc:Canvas", "label": label, "images": [{"resource": resource}]}
    body = {"id": image, "type": "Image", "service": [{"id": service, "type": "ImageService3"}]}
    return {"type": "Canvas", "label": {"none": [label]}, "items": [{"items": [{"body": body}]}]}


def manifest(base, labels, version=3, title="MS 1", first=0):
    canvases = [canvas(base, number, label, version) for number, label in enumerate(labels, first)]
    if version == 2:
        return {
            "@type": "sc:Manifest",
            "label": title,
            "related": f"{base}/view",
            "sequences": [{"canvases": canvases}],
        }
    return {"type": "Manifest", "label": {"en": [title]}, "homepage": [{"id": f"{base}/view"}], "items": canvases}


class Library(ThreadingHTTPServer):
    """`files` holds JSON by its path. `faults` has, by a part of a path, what befalls the next requests for it."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.base = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, {}, []
        self.seconds_a_reply = 0.0
        self.connections, self.most_connections = set(), 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def images_asked(self):
        return [path for path, _ in self.requests if path.endswith(".jpg")]


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.server.connections.add(self)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self)

    def is_open(self):
        """Its thread may not yet have noticed that the client has hung up."""
        try:
            return self.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) != b""
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def do_GET(self):
        library = self.server
        library.requests.append((self.path, time.monotonic()))
        time.sleep(library.seconds_a_reply)
        library.most_connections = max(library.most_connections, sum(each.is_open() for each in [*library.connections]))
        fault = next((faults.pop(0) for part, faults in library.faults.items() if part in self.path and faults), None)
        if callable(fault):
            fault = fault()
        if isinstance(fault, tuple):
            self.reply(*fault)
        elif (body := self.content(self.path.removeprefix("/moved"))) is None:
            self.reply(404)
        else:
            self.reply(200, {}, body, is_cut=fault == "cut")

    def content(self, path):
        if path in self.server.files:
            return json.dumps(self.server.files[path]).encode()
        match path.split("/"):
            case ["", "image", _, "info.json"]:
                sizes = [{"width": width, "height": height} for width, height in SIZES]
                return json.dumps({"type": "ImageService3", "profile": "level0", "sizes": sizes} | sizes[-1]).encode()
            case ["", "image", number, "full", "4000,2000", "0", "default.jpg"]:  # Fewer pixels keep the tests quick.
                return encoded(cv2.cvtColor(writing(1, int(number)), cv2.COLOR_GRAY2RGB), "jpeg")

    def reply(self, status, headers=(), body=b"", is_cut=False):
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection |= is_cut

    def log_message(self, *_):
        pass
