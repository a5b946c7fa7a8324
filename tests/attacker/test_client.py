"""The client, against a real victim."""

import gc
import sys

from blackrange_shared.feedback import HARD_LABEL
from tests.support.kit import as_npy, pictures, usage


def test_sent_images_are_released_without_the_garbage_collector(victim):
    body = as_npy(pictures(2))
    headers = {"Content-Type": "application/x-npy", "Idempotency-Key": "released"}
    with victim.access.connect() as connection:
        client = victim.access.attacker(connection, HARD_LABEL, "linear")
        holders = sys.getrefcount(body)
        gc.disable()
        try:
            connection.post("/v1/models/linear/hard-label", client._authorization | headers, [body])
            assert sys.getrefcount(body) == holders
        finally:
            gc.enable()


def test_twins_count_apart_but_share_one_quota(victim):
    access = victim.access.model_copy(update={"key_name": "allowance"})
    with access.connect() as connection:
        client = access.attacker(connection, HARD_LABEL, "linear")
        twin = client.twin()
        client.ask("linear", HARD_LABEL, pictures(3))
        twin.ask("linear", HARD_LABEL, pictures(5))
    assert (client.tally.answered, twin.tally.answered, usage(victim, "allowance")) == (3, 5, 8)
    assert client.quota_left() == client.largest_batch(image_bytes=768) == 2
