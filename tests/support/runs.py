"""Runs against the test victim."""

from blackrange_attacker import Access, RunFolder, Settings, run_attack


def attack(victim, images, out, *, access=None, observer=None, **settings):
    defaults = {"attack": "square", "model": "linear", "eps": "12/255", "queries": 60}
    reach = Access(**{"url": victim.url, "keys_file": victim.keys_file} | (access or {}))
    return run_attack(Settings(images=images, **defaults | settings), reach, out, observer)


def results(out):
    return {result.id: result for result in RunFolder(out).results()}


def outcomes(out):
    """All that must not depend on timing."""
    pictures = {path.name: path.read_bytes() for path in out.glob("adversarial/*")}
    rows = {
        name: (result.status, result.target, result.queries, result.distance)
        for name, result in results(out).items()
    }
    return rows, pictures


def write_labels(path, rows):
    lines = [",".join(map(str, row)) for row in [("image", "label", "target"), *rows]]
    path.write_text("\n".join(lines))
    return path
