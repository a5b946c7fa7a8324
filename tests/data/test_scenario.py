import json
import shutil
import struct

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from blackrange_attacker.data.auxiliary import open_auxiliary
from blackrange_attacker.data.scenario import ScenarioSpec, build_scenario
from blackrange_shared.errors import UsageError
from tests.support.digits import SPEC, contents
from tests.support.kit import blackrange, pictures, write_pictures


def small(**changes):
    return ScenarioSpec(**{"source": "digits", "victim": 30, "test": 10} | changes)


@pytest.mark.parametrize(
    ("name", "size", "classes", "samples"),
    [
        ("none", 210, 0, 0),
        ("partial", 200, 5, 100),
        ("narrow", 40, 3, 10),
        ("handful", 20, 10, 20),
        ("complete", 300, 10, 300),
        ("fresh", 100, 10, 0),
    ],
)
def test_a_set_overlaps_exactly_as_declared(scenario, name, size, classes, samples):
    victims, tests, own = (contents(scenario / part) for part in ("victim", "test", name))
    shared_classes = set(own.values()) & set(victims.values())
    assert (len(own), len(shared_classes)) == (size, classes)
    assert len(own.keys() & victims.keys()) == len(own.items() & victims.items()) == samples
    assert not own.keys() & tests.keys()
    overlap = json.loads((scenario / name / "manifest.json").read_text())["overlap"]
    assert (set(overlap["shared_classes"]), overlap["shared_images"]) == (shared_classes, samples)


def test_the_victim_has_not_seen_the_test_images(scenario):
    victims, tests = contents(scenario / "victim"), contents(scenario / "test")
    assert (len(victims), len(tests), len(set(tests.values()))) == (700, 40, 10)
    assert not victims.keys() & tests.keys()
    for row in (scenario / "test/labels.csv").read_text().splitlines()[1:]:
        image, label = row.split(",")
        assert (scenario / "test" / label / f"{image}.png").exists()


def test_the_seed_decides_the_split_and_other_sets_do_not(tmp_path):
    sets = {"a": {"overlap": "complete", "size": 10}, "b": {"overlap": "complete", "size": 20}}
    for name, spec in {"one": small(), "two": small(sets=sets), "other": small(seed=1)}.items():
        build_scenario(spec, tmp_path / name)
    one, two, other = (contents(tmp_path / name / "test") for name in ("one", "two", "other"))
    assert one == two != other
    assert contents(tmp_path / "two/a").items() < contents(tmp_path / "two/b").items()


def test_a_folder_holds_one_scenario(scenario, tmp_path):
    written = (scenario / "scenario.json").stat().st_mtime_ns
    build_scenario(SPEC, scenario)
    assert (scenario / "scenario.json").stat().st_mtime_ns == written
    with pytest.raises(UsageError, match="differs in seed"):
        build_scenario(SPEC.model_copy(update={"seed": 1}), scenario)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UsageError, match="not empty"):
        build_scenario(small(), tmp_path)


def test_a_users_folder_with_copies_and_awkward_names(tmp_path):
    for seed, name in enumerate(["=cat", "5", "Büro"]):
        folder = write_pictures(tmp_path / "photos" / name, pictures(8, (20, 12), seed))
        for path in list(folder.iterdir()):
            Image.open(path).save(path.with_suffix(".bmp"))
    (folder / "broken.png").write_text("no image")
    (tmp_path / "s.toml").write_text(
        '[scenario]\nsource = "photos"\nother = "photographs"\nvictim = 12\ntest = 12\n'
        'sets.far = { overlap = "none", size = 9 }',
        encoding="utf-8-sig",
    )
    done = blackrange("scenario", tmp_path / "s.toml", "--out", tmp_path / "out")
    assert "broken.png is left out" in done.stderr
    assert "none/insufficient" in done.stdout
    victims, tests = contents(tmp_path / "out/victim"), contents(tmp_path / "out/test")
    assert len(victims | tests) == 24
    assert set(tests.values()) == {"_cat", "Büro", "class 5"}
    assert Image.open(next(tmp_path.glob("out/far/*/*.png"))).size == (12, 20)


def test_a_torchvision_data_set_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKRANGE_CACHE", str(tmp_path))
    (raw := tmp_path / "datasets/FashionMNIST/raw").mkdir(parents=True)
    images, labels = pictures(8, (28, 28))[..., 0], np.arange(8, dtype=np.uint8) % 2
    for split in ("train", "t10k"):
        header = struct.pack(">4i", 2051, 8, 28, 28)
        (raw / f"{split}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        header = struct.pack(">2i", 2049, 8)
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())
    build_scenario(small(source="torchvision:fashionmnist", victim=6, test=2), tmp_path / "out")
    assert set(contents(tmp_path / "out/victim").values()) == {"T-shirt_top", "Trouser"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"victim": 1790}, "take 1,800 images"),
        ({"victim": 5}, "would get no image"),
        ({"source": "digit"}, "Did you mean 'digits'"),
        ({"side": 5000}, "at most 2 GiB"),
        ({"sets": {"a": {"overlap": "complete", "size": 31}}}, "needs 31 images"),
        ({"sets": {"a": {"overlap": "complete", "size": 4}}}, "only 4 of its 10 classes"),
        ({"sets": {"a": {"overlap": "none", "size": 4}}}, "needs another domain"),
        ({"sets": {"a": {"overlap": "partial", "size": 9, "classes": 1}}}, "some of the classes"),
        ({"sets": {"../a": {"overlap": "complete", "size": 10}}}, "cannot name a set"),
        ({"other": "mnist", "sets": {"a": {"overlap": "none", "size": 4}}}, "both have the class"),
    ],
)
def test_what_cannot_be_built_is_refused_and_leaves_nothing(tmp_path, changes, cause):
    with pytest.raises((UsageError, ValidationError), match=cause):
        build_scenario(small(**changes), tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_the_cell_follows_from_a_manifest_that_travels(scenario, details, tmp_path):
    moved = shutil.copytree(scenario / "partial", tmp_path / "moved")
    data = open_auxiliary(moved, None, None, details)
    assert (data.quality, data.quantity, data.declared) == ("partial", "sufficient", False)
    with pytest.raises(UsageError, match="partial/sufficient by its manifest"):
        open_auxiliary(moved, "none", None, details)
    with pytest.raises(UsageError, match="another victim"):
        open_auxiliary(moved, None, None, details.model_copy(update={"weights": "trained:other"}))

    shutil.copy(next(scenario.glob("test/3/*")), next(moved.glob("*/*.png")))
    with pytest.raises(UsageError, match="not those of its manifest"):
        open_auxiliary(moved, None, None, details)
    (moved / "manifest.json").write_text('{"of": "another program"}')
    with pytest.raises(UsageError, match="Declare"):
        open_auxiliary(moved, "none", None, details)
    assert open_auxiliary(moved, "none", "sufficient", details).declared


def test_limits_are_balanced_and_nested(scenario, details):
    few, more = (open_auxiliary(scenario / "complete", None, None, details, n) for n in (10, 200))
    assert len({file.parent for file in few.files}) == few.images == 10
    assert set(few.files) < set(more.files)
    assert (few.quantity, more.quantity) == ("insufficient", "sufficient")


@pytest.mark.parametrize("part", ["victim", "test", ".", "victim/3"])
def test_the_others_parts_are_no_attackers_data(scenario, details, part):
    with pytest.raises(UsageError, match="Give one of the attacker's sets"):
        open_auxiliary(scenario / part, "complete", "sufficient", details)
