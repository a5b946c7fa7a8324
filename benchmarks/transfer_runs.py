"""What the transfer benchmarks share: targeted runs on the test images, and their intervals."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import bootstrap

from benchmarks import common
from blackrange_attacker import Result, RunFolder, Settings, run_attack
from blackrange_attacker.victim.local import LocalVictim, local_victim

SURROGATES = (common.RESNET_18, "resnet50.tv_in1k", "densenet121.tv_in1k")
TUNED_ON = (common.MOBILENET, "efficientnet_b0.ra_in1k")
UNSEEN = (
    "vgg16.tv_in1k",
    "inception_v3.tv_in1k",
    "convnext_tiny.fb_in1k",
    "vit_small_patch16_224.augreg_in21k_ft_in1k",
)


def parser(description: str | None, rows: int) -> argparse.ArgumentParser:
    options = common.parser(description)
    options.add_argument("--out", type=Path, required=True, help="Runs are kept here, and resume")
    options.add_argument("--rows", type=int, default=rows, help="Of images.csv, after the 100th")
    options.add_argument("--eps", default="16/255")
    return options


class Range:
    def __init__(self, options: argparse.Namespace, victim: LocalVictim, models: Sequence[str]):
        self.options, self.victim, self.models = options, victim, models

    def folder(self, label: str) -> Path:
        return Path(self.options.out, f"{label}-eps-{self.options.eps.replace('/', '-')}")

    def run(self, label: str, attack: str, **settings: Any) -> list[Result]:
        """The results of the images that every victim classifies correctly, by id."""
        options = self.options
        usual = {
            "model": self.models[0],
            "also_score": self.models[1:],
            "surrogates": SURROGATES,
            "images": options.nips / "images",
            "labels": options.nips / "images.csv",
            "offset": 100,
            "limit": options.rows,
            "targeted": True,
            "eps": options.eps,
        }
        out = self.folder(label)
        run_attack(Settings(attack=attack, **usual | settings), self.victim.access, out)
        results = [each for each in RunFolder(out).results() if each.status != "skipped"]
        if errors := [each.reason for each in results if each.status == "error"]:
            raise SystemExit(f"{label}: {errors[0]}")
        return sorted(results, key=lambda each: each.id)


@contextmanager
def serving(options: argparse.Namespace, models: Sequence[str]) -> Iterator[Range]:
    common.print_hardware()
    with local_victim(options.out / "victim", [f"--model={name}" for name in models]) as victim:
        yield Range(options, victim, models)


def success(
    results: Sequence[Result], models: Sequence[str], mark: float | None = None
) -> NDArray[np.float64]:
    """For each image, the percentage of `models` fooled at `mark`, or by the submitted picture."""
    scored = [
        result if mark is None else min(result.checkpoints, key=lambda each: abs(each.mark - mark))
        for result in results
    ]
    return np.array([100 * np.mean([each.fooled[name] for name in models]) for each in scored])


def with_interval(values: NDArray[np.float64], sign: str = "") -> str:
    """The mean with its 95% interval. Images are resampled, as one image's victims go together."""
    resampled = bootstrap((values,), np.mean, method="percentile", rng=0)
    low, high = resampled.confidence_interval
    return f"{values.mean():{sign}.0f} ({low:{sign}.0f} to {high:{sign}.0f})"
