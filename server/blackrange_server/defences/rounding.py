"""Scores with few decimals."""

from pydantic import Field

from blackrange_server.defences.base import ScoreDefence, Scores


class Rounding(ScoreDefence):
    """Hides the small changes that a score-based attack climbs by. Nothing is renormalised."""

    decimals: int = Field(default=2, ge=0, le=15)

    def on_probabilities(self, probabilities: Scores) -> Scores:
        return probabilities.round(self.decimals)
