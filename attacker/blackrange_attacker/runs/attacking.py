"""Sets the engine on a run's images."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial

from threadpoolctl import threadpool_limits

from blackrange_attacker.attacks.ball import Ball
from blackrange_attacker.attacks.protocol import Task
from blackrange_attacker.engine.checkpoints import Checkpoints
from blackrange_attacker.engine.engine import Engine
from blackrange_attacker.engine.trial import Trial
from blackrange_attacker.runs.folder import RunFolder
from blackrange_attacker.runs.judging import Judge, unattacked
from blackrange_attacker.runs.observer import Observer
from blackrange_attacker.runs.preparation import Setup
from blackrange_attacker.runs.records import Subject
from blackrange_attacker.runs.streams import stream
from blackrange_attacker.victim.client import Client
from blackrange_shared.feedback import Feedback, Level
from blackrange_shared.pictures import Pixels

# Two such batches are in flight. At 224 pixels that keeps the hungriest attack under 500 MB.
_BATCH_BYTES = 24 * 224 * 224 * 3


@dataclass(frozen=True)
class _KeyOracle:
    client: Client
    model: str
    level: Level
    image_bytes: int
    observer: Observer

    def ask(self, images: Sequence[Pixels]) -> Sequence[Feedback]:
        answers = self.client.ask(self.model, self.level, images)
        self.observer.queried(self.client.tally.answered)
        return answers

    def largest_batch(self) -> int:
        return self.client.largest_batch(self.image_bytes)

    def quota_left(self) -> int | None:
        return self.client.quota_left()

    def stop_retrying(self) -> None:
        self.client.connection.stop_retrying()


class Attacking:
    def __init__(self, setup: Setup, batch: int, observer: Observer) -> None:
        self._setup = setup
        self._observer = observer
        self._is_transfer = setup.attack.family == "transfer"
        threat, victim = setup.experiment.threat_model, setup.experiment.victim
        # The victim may share these cores, and must not work while time is being spent or compared.
        self.overlap = threat.budget.seconds is None and setup.ensemble is None

        image_bytes = victim.input_size[0] * victim.input_size[1] * 3
        image_bytes *= 1 if threat.pixels == "uint8" else 4
        batch = max(min(batch, _BATCH_BYTES // image_bytes), 1)
        in_flight = 2 * batch if self.overlap else batch
        oracle = None
        if self._is_transfer and setup.ensemble:
            in_flight = min(batch, setup.ensemble.images_in_flight)
        elif setup.attacker:
            oracle = _KeyOracle(setup.attacker, victim.name, threat.feedback, image_bytes, observer)
        self.engine = Engine(
            oracle, setup.ensemble, images_in_flight=in_flight, batch=batch, overlap=self.overlap
        )

    def attack_the_rest(self, folder: RunFolder) -> None:
        done = {result.id: result.status for result in folder.results()}
        self._observer.started(list(done.values()))
        subjects = (subject for subject in folder.plan() if subject.id not in done)
        selection = self._setup.selection
        victims = [victim.name for victim in self._setup.victims]
        judge = Judge(self._setup.referee, victims, self._setup.ensemble)
        in_flight: dict[str, Subject] = {}

        def trials() -> Iterator[Trial]:
            for subject in subjects:
                if subject.status is None:
                    in_flight[subject.id] = subject
                    yield self._trial(subject)
                    continue
                result = unattacked(subject, subject.status)
                readable = subject.status != "error"
                folder.add(result, {"originals": selection.original(subject)} if readable else {})
                self._observer.finished(result)

        # Attacks multiply small matrices, and idle BLAS threads would spin on the victim's cores.
        one_thread = threadpool_limits(1, "blas") if self._setup.ensemble is None else nullcontext()
        with one_thread, closing(self.engine.run(trials())) as ended:
            for trial in ended:
                result, pictures = judge.judge(in_flight.pop(trial.name), trial)
                folder.add(result, pictures)
                self._observer.finished(result)

    def _trial(self, subject: Subject) -> Trial:
        setup, experiment = self._setup, self._setup.experiment
        threat = experiment.threat_model
        ball = Ball(
            setup.selection.original(subject), setup.eps, threat.norm, threat.pixels == "uint8"
        )
        task = Task(
            ball,
            subject.goal,
            threat.feedback,
            experiment.victim.classes,
            threat.budget,
            starts=setup.selection.starts(subject),
            pool=setup.selection.mixing_pool,
            past_eps=experiment.past_eps,
        )
        rng = stream(experiment.seed, subject.id, "attack")
        checkpoints = None
        if self._is_transfer:
            checkpoints = Checkpoints(ball, threat.budget, experiment.checkpoints)
        search = partial(setup.method.search, task, rng)
        confirm = partial(setup.referee.confirm, experiment.victim.name, goal=subject.goal)
        return Trial(subject.id, task, search, checkpoints, confirm)
