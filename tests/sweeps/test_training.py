"""A sweep that splits a data set, trains its victim and learns from the attacker's share."""

from blackrange_attacker import run_sweep

SWEEP = """
[scenario]
source = "digits"
victim = 600
test = 12
sets.all = { overlap = "complete", size = 500 }
sets.some = { overlap = "partial", size = 20 }

[victims.plain]
epochs = 10

[server.models.blurred]
source = "victim:plain"
defences = ["jpeg"]

[defaults]
attack = "auto"
model = "plain"
images = "scenario:test"
eps = "64/255"
iterations = 10
checkpoints = 0

[[runs]]
data = ["scenario:all", "scenario:some"]
feedback = "none"
targeted = true
parameters = { learn.steps = 100 }

[[runs]]
model = "blurred"
data = "scenario:all"
feedback = "top-1"
queries = 20
parameters = { learn.queries = 50, learn.rounds = 1, learn.steps = 50 }
"""


def test_auto_uses_the_data_of_each_cell(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    ended = run_sweep(tmp_path / "sweep.toml", tmp_path / "out")
    assert [each.error for each in ended] == [None] * 3
    runs = [each.run for each in ended]
    cells = [(run.threat_model.data_quality, run.threat_model.data_quantity) for run in runs]
    enough = "complete", "sufficient"
    assert cells == [enough, ("partial", "insufficient"), enough]
    assert [(run.attack, run.learning.method, run.totals.one_off_queries) for run in runs] == [
        ("glimpse", "train", 0),
        ("guide", "shallow", 0),
        ("relay", "extract", 50),
    ]
    assert runs[2].victim.fingerprint == runs[0].victim.fingerprint
    assert [each["name"] for each in runs[2].defences] == ["jpeg"]
