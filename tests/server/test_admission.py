"""How room and threads are shared between keys."""

import asyncio
from contextlib import ExitStack, suppress

import pytest
from starlette.requests import Request

from blackrange_server.api import bodies
from blackrange_server.api.admission import Room, Workshop
from blackrange_server.refusal import Refusal
from blackrange_shared.wire import Limits


def fill(room, key, stack):
    taken = 0
    with suppress(Refusal):
        while True:
            stack.enter_context(room.holding(key, 1))
            taken += 1
    return taken


def test_each_greedy_key_leaves_as_much_as_it_takes():
    room = Room(64, "room")
    with ExitStack() as stack:
        assert [fill(room, key, stack) for key in "abcdefgh"] == [32, 16, 8, 4, 2, 1, 1, 0]
    with room.holding("a", 64):
        pass


def test_a_body_of_unknown_length_takes_room_as_it_grows():
    room = Room(10, "room")
    with room.holding("a", 1) as raise_to:
        raise_to(9)
        for too_much in (lambda: raise_to(11), lambda: room.check("b", 2)):
            with pytest.raises(Refusal, match="full"):
                too_much()
    room.check("b", 10)


def test_a_key_with_much_to_decode_does_not_hold_up_another():
    async def all_at_once():
        workshop = Workshop(1)
        await asyncio.gather(*(workshop.run(key, done.append, key) for key in "aaaaaab"))

    done = []
    asyncio.run(all_at_once())
    assert done.index("b") == 1


def test_a_body_that_never_comes_is_given_up(monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.01)
    scope = {"type": "http", "headers": [(b"content-type", b"image/png")]}
    request = Request(scope, lambda: asyncio.sleep(60))
    with pytest.raises(Refusal, match="must arrive within"):
        asyncio.run(bodies.read_upload(request, Limits(), print, float32=False))
