"""API files for tests, and asking through one."""

import tomli_w

from blackrange_attacker import Access
from blackrange_shared.feedback import Level

TOKEN = "s3cret/t0ken+of=the-API"
CLASSES = [f"c{index}" for index in range(10)]


def api_file(folder, url, **fields):
    defaults = {
        "preset": "label-score",
        "url": url,
        "max_queries": 10_000,
        "feedback": "top-3",
        "input_size": [16, 16],
        "classes": CLASSES,
        "headers": {"X-API-Key": "${TEST_TOKEN}"},
    }
    given = {name: value for name, value in (defaults | fields).items() if value is not None}
    (path := folder / "shop.toml").write_text(tomli_w.dumps(given))
    return path


def ask(path, images, level="top-3", patience=5):
    access, level = Access(api=path, patience=patience), Level.parse(level)
    with access.connect() as connection:
        return access.attacker(connection, level, "shop").ask("shop", level, list(images))


def spent(path):
    return int(path.with_suffix(".spent").read_text())
