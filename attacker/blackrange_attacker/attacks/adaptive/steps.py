"""Against noise: probe with changes that stand out from it."""

from dataclasses import replace
from functools import partial

from blackrange_attacker.attacks.definition import Method
from blackrange_attacker.attacks.parts.parameters import Area, Size
from blackrange_shared.errors import UsageError


def larger_steps(method: Method, *, probe: Size = 10, area: Area = 0.4) -> Method:
    """Qin et al., 2021, find that noise protects in proportion to its size over the probes'.

    `probe` is the least size of a gradient estimator's probes, in grey levels, and `area` the least
    share of the picture that the first squares cover.
    """
    least = {"sigma": probe, "delta": probe, "start_area": area}
    own = method.search.keywords if isinstance(method.search, partial) else {}
    raised = {name: max(size, own[name] or 0) for name, size in least.items() if name in own}
    if not raised:
        raise UsageError(
            "--adapt larger-steps is for attacks with a size of probe: sigma, delta or start_area. "
            "For this one, use --adapt average, or --set a parameter of its own."
        )
    parameters = {**method.parameters, **raised}
    return replace(method, search=partial(method.search, **raised), parameters=parameters)
