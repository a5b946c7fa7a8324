"""A real Redis on a free port."""

import shutil
import socket
import subprocess

import pytest

from tests.support.kit import free_port, wait_for


def require_program(name):
    if shutil.which(name) is None:
        pytest.skip(f"{name} is not installed")


class RedisServer:
    def __init__(self, folder, durability=("--appendonly", "yes")):
        require_program("redis-server")
        self.durability = durability
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(self.folder)]
        self.process = subprocess.Popen(
            ["redis-server", *options, *self.durability], stdout=subprocess.DEVNULL
        )
        wait_for(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False
