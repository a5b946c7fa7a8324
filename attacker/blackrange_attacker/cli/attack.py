"""`blackrange attack`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from blackrange_attacker.cli.options import (
    Key,
    KeysFile,
    RefereeKey,
    Url,
    access_from,
    from_options,
)
from blackrange_shared.errors import BlackrangeError, UsageError


def attack(
    context: Context,
    attack: Annotated[str, Argument(metavar="NAME", help="See `blackrange attacks`.")],
    url: Url,
    model: Annotated[str, Option(help="The served model to attack.")],
    images: Annotated[Path, Option(help="A folder of images, or of class folders.")],
    eps: Annotated[str, Option(help="The largest change, for pixels in 0 to 1: 8/255 or 0.05.")],
    out: Annotated[Path, Option(help="The run folder. The same command resumes in it.")],
    key: Key = None,
    keys_file: KeysFile = None,
    key_name: Annotated[str | None, Option(help="Use this key of the keys file.")] = None,
    referee_key: RefereeKey = None,
    labels: Annotated[
        Path | None,
        Option(help="A CSV of image, label and maybe target. With none, the victim labels."),
    ] = None,
    label_base: Annotated[
        int | None, Option(help="Labels count from 0 or 1.  [default: 0; 1 for NIPS 2017]")
    ] = None,
    limit: Annotated[int | None, Option(help="Take only this many images.")] = None,
    offset: Annotated[int | None, Option(help="Pass over this many images first.")] = None,
    feedback: Annotated[
        str | None,
        Option(help="none, hard-label, top-K or full-vector.  [default: the attack's own kind]"),
    ] = None,
    targeted: Annotated[bool, Option("--targeted", help="Aim for a chosen class.")] = False,
    targets: Annotated[
        Literal["auto", "file", "random", "at-hand"],
        Option(help="From the labels file, any class, or a class with an image at hand."),
    ] = "auto",
    starts: Annotated[
        Path | None, Option(help="Images to start targeted attacks from.  [default: --images]")
    ] = None,
    norm: Literal["linf", "l2"] = "linf",
    queries: Annotated[int | None, Option(help="Budget per image.")] = None,
    seconds: Annotated[float | None, Option(help="Budget per image, in local seconds.")] = None,
    iterations: Annotated[int | None, Option(help="Budget per image, on the surrogates.")] = None,
    past_eps: Annotated[
        bool, Option("--past-eps", help="Go on shrinking the distance after success.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Set a parameter of the attack. Repeatable."),
    ] = None,
    seed: int = 0,
    surrogates: Annotated[
        list[str] | None,
        Option("--surrogate", metavar="NAME", help="A local model. Repeat it for an ensemble."),
    ] = None,
    data_quality: Annotated[
        Literal["none", "partial", "complete"] | None,
        Option(help="How the surrogates' training data overlaps the victim's."),
    ] = None,
    also_score: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Score a transfer attack on this model too. Repeatable."),
    ] = None,
    checkpoints: Annotated[
        int | None, Option(help="Score only a transfer attack's last N checkpoints.")
    ] = None,
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"], Option(help="Of the surrogates.")
    ] = "auto",
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="For the surrogates.")] = "auto",
    batch: Annotated[
        int | None, Option(help="The most images in a request, memory allowing.  [default: 32]")
    ] = None,
    patience: Annotated[
        float | None, Option(help="Seconds to wait for a victim that is away.  [default: 30]")
    ] = None,
) -> None:
    """Attack a served model, and write a run folder."""
    options = locals() | {"parameters": _parameters(assignments or [])}

    from blackrange_attacker.cli.progress import ProgressDisplay
    from blackrange_attacker.cli.summary import print_summary
    from blackrange_attacker.runs.run import run_attack
    from blackrange_attacker.runs.settings import Settings

    settings = from_options(Settings, options)
    access = access_from(context, options)
    with ProgressDisplay(settings) as display:
        run = run_attack(settings, access, out, display)
    print_summary(run, out)
    if run.summary and run.summary.crashes:
        raise BlackrangeError(f"The attack crashed on {run.summary.crashes} images.")
    if run.summary and run.summary.errors and not run.summary.success.of:
        raise BlackrangeError("No image could be attacked.")


def _parameters(assignments: list[str]) -> dict[str, str]:
    parameters = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {assignment!r}.")
        parameters[name.strip().replace("-", "_")] = value.strip()
    return parameters
