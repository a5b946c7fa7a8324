"""Turns an ended trial into a result. Nothing is a success until the referee has confirmed it."""

from collections.abc import Sequence
from functools import cache

from blackrange_attacker.attacks.protocol import Surrogates
from blackrange_attacker.engine.checkpoints import Checkpoints, Snapshot
from blackrange_attacker.engine.sent import distance_of, grey_levels_of
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.runs.folder import Shelf
from blackrange_attacker.runs.records import Checkpoint, Result, Status, Subject
from blackrange_attacker.victim.referee import Referee, Verdict
from blackrange_shared.pictures import Pixels


def unattacked(subject: Subject, status: Status) -> Result:
    return Result(**subject.model_dump(exclude={"start", "right_on", "status"}), status=status)


class Judge:
    """`victims[0]` is under attack. The others only score transfer candidates."""

    def __init__(
        self, referee: Referee, victims: Sequence[str], surrogates: Surrogates | None
    ) -> None:
        self._surrogates = surrogates
        self._referee = referee
        self._victims = victims

    def judge(self, subject: Subject, trial: Trial) -> tuple[Result, dict[Shelf, Pixels]]:
        result = unattacked(subject, "error" if trial.crashed else "failure")
        result.reason, result.crashed, result.queries = trial.reason, trial.crashed, trial.queries
        result.local_seconds, result.iterations = trial.seconds, trial.iterations
        result.refused = trial.refused
        pictures: dict[Shelf, Pixels] = {"originals": trial.task.original}
        if trial.checkpoints is not None:
            self._judge_transfer(trial, trial.checkpoints, result)
            if trial.submitted:
                shelf: Shelf = "adversarial" if result.status == "success" else "failed"
                pictures[shelf] = trial.submitted.picture
        elif not trial.crashed and (picture := self._judge_queries(trial, result)) is not None:
            pictures["adversarial"] = picture
        return result, pictures

    def _judge_queries(self, trial: Trial, result: Result) -> Pixels | None:
        evidence = trial.evidence
        evidence.close()
        if evidence.picture is not None:
            result.distance = evidence.distance / 255
            result.distances = [(q, round(s, 4), size / 255) for q, s, size in evidence.curve]
        if evidence.verdict is not None:
            queries, seconds, _ = evidence.success or (0, 0, 0)
            if _record(evidence.verdict, result, queries, seconds):
                return evidence.picture
            cause = "lucky answers did not hold when asked again"
            if evidence.verdict.usual_label is None:
                cause = "the victim refused to be asked again about a picture that fooled it"
            result.reason = f"{trial.reason}; {cause}"
        elif trial.refused:
            result.reason = f"{trial.reason}, and the victim refused {trial.refused:,} queries"
        elif evidence.scores_never_changed and trial.queries > 1:
            result.reason = f"{trial.reason}, and the score never moved: saturated or hidden"
        return None

    def _judge_transfer(self, trial: Trial, checkpoints: Checkpoints, result: Result) -> None:
        last, goal = trial.submitted, trial.task.goal
        # Several marks may hold one snapshot.
        snapshots = list(dict.fromkeys(filter(None, [*checkpoints.at_marks.values(), last])))
        fooled = {snapshot: dict.fromkeys(self._victims, False) for snapshot in [None, *snapshots]}
        for victim in self._victims:
            answers = self._referee.fooled(victim, [each.picture for each in snapshots], goal)
            for snapshot, answer in zip(snapshots, answers, strict=True):
                fooled[snapshot][victim] = answer
        if last is None:
            result.reason = f"{trial.reason}, before the first iteration ended"
        else:
            result.distance = distance_of(last.picture, trial.task.ball) / 255
            verdict = self._referee.confirm(self._victims[0], last.picture, goal)
            fooled[last][self._victims[0]] = _record(verdict, result, 0, last.seconds)
        result.fooled = fooled[last]

        @cache
        def measures(snapshot: Snapshot | None) -> dict[str, float | None]:
            if snapshot is None or self._surrogates is None:
                return {}
            local = self._surrogates.measure(grey_levels_of(snapshot.picture), goal)
            return {**snapshot.measures, **local}

        result.checkpoints = [
            Checkpoint(
                mark=mark,
                iterations=snapshot.iterations if snapshot else 0,
                local_seconds=snapshot.seconds if snapshot else 0,
                measures=measures(snapshot),
                fooled=fooled[snapshot],
            )
            for mark, snapshot in checkpoints.at_marks.items()
        ]


def _record(verdict: Verdict, result: Result, queries: int, seconds: float) -> bool:
    result.confirmed_rate, result.adversarial_label = verdict.rate, verdict.usual_label
    if verdict.holds:
        result.status, result.reason = "success", None
        result.queries_to_success, result.seconds_to_success = queries, seconds
    return verdict.holds
