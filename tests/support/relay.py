"""A TCP relay in front of a victim, which loses some answers after the victim has given them."""

import socket
import threading
from contextlib import contextmanager, suppress
from itertools import count
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx


@contextmanager
def lossy_relay(url, *, every):
    """Yields the relay's URL, and a list that grows with each lost answer."""
    upstream, answers, lost = httpx.URL(url), count(1), []

    class Handler(BaseRequestHandler):
        def handle(self):
            with socket.create_connection((upstream.host, upstream.port)) as victim:
                for each in (victim, self.request):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.forward, args=[victim], daemon=True).start()
                while data := victim.recv(65536):
                    if data.startswith(b"HTTP/1.1 200") and next(answers) % every == 0:
                        lost.append(data)
                        return
                    self.request.sendall(data)

        def forward(self, victim):
            with suppress(OSError):
                while data := self.request.recv(65536):
                    victim.sendall(data)
                victim.shutdown(socket.SHUT_RDWR)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", lost
        finally:
            relay.shutdown()
