"""The config, the keys file, and the command that reads them."""

import socket
import stat
import subprocess

import pytest

from blackrange_server.config import load_config
from blackrange_server.keys.keyring import Keyring
from blackrange_server.keys.store import ensure_secrets
from blackrange_shared.errors import UsageError
from blackrange_shared.keys_file import read_keys, write_keys
from tests.support.kit import command


def config_of(tmp_path, text, **options):
    (tmp_path / "victim.toml").write_text(text, encoding="utf-8")
    return load_config(tmp_path / "victim.toml", options)


def server(*arguments, cwd):
    line = command("blackrange-server", *arguments)
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd, timeout=120)


def test_the_default_keys_are_unlimited_and_take_uint8():
    policies = load_config(None, {}).policies()
    assert {name: str(policy.feedback) for name, policy in policies.items()} == {
        "hard-label": "hard-label",
        "top-1": "top-1",
        "top-5": "top-5",
        "full-vector": "full-vector",
        "referee": "hard-label",
    }
    assert not any(policy.rate or policy.quota or policy.float32 for policy in policies.values())


def test_a_file_adds_to_the_defaults_and_options_win(tmp_path):
    lines = ["port = 1", "[keys.top-5]", "rate = 2.5", "[keys.lab]", 'feedback = "top-3"']
    text = "\ufeff" + "\r\n".join([*lines, "float32 = true"])
    config = config_of(tmp_path, text, port=2, host=None)
    policies = config.policies()
    assert (config.port, config.host) == (2, "127.0.0.1")
    assert (str(policies["top-5"].feedback), policies["top-5"].burst) == ("top-5", 3)
    assert policies["referee"].float32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[keys.top-1]\nqouta = 5", "keys.top-1: 'qouta' is unknown. Did you mean 'quota'"),
        ("[key.a]", "Did you mean 'keys'"),
        ("[keys.new]\nrate = 5", "keys.new.feedback: Field required"),
        ('[keys.new]\nfeedback = "top-0"', "not a level of feedback"),
        ('[keys.new]\nfeedback = "none"', "at least hard-label"),
        ("[keys.top-1]\nrate = 0", "greater than 0"),
        ("[keys.top-1]\nrate = nan", "finite"),
        ("[keys.top-1]\nburst = 5", "burst needs a rate"),
        ('[keys.referee]\nfeedback = "top-1"', "hard labels only"),
        ('[keys."a} b"]\nfeedback = "top-1"', "only letters"),
        ('[keys.top-1]\nmodels = ["absent"]', "'absent' is not served"),
        ("[models.resnet18.a1_in1k]", 'models."resnet18.a1_in1k"'),
        ("port = = 1", "line 1"),
        ("queue = 256", "twice limits.batch"),
        ('[keys.top-1]\ndefences = ["nose"]', "no defence 'nose'. Did you mean 'noise'"),
        ('[keys.top-1]\ndefences = [{ name = "noise", sigma = 5 }]', "noise: sigma: .* 1"),
        ('[keys.top-1]\ndefences = [{ name = "jpeg", qualty = 5 }]', "Did you mean 'quality'"),
        ("[keys.top-1]\ndefences = [{ sigma = 5 }]", "write a defence as"),
        ('[keys.referee]\ndefences = ["noise"]', "the key it judges"),
        ('[models.m]\ndefences = [{ name = "blacklight", match = 51 }]', "cannot exceed"),
        ('[models.m]\nonnx = "a"\nsource = "b"', "only one of"),
        ("[models.m]\nmean = [0.5]", "mean needs onnx, exported or factory"),
        ('[models.m]\nfactory = "a.py:b"', "factory and weights"),
        ('[models.m]\nonnx = "a"\nmean = [1, 2]', "one number, or one for each"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        config_of(tmp_path, text)


def test_secrets_are_random_private_and_kept(tmp_path):
    path = tmp_path / "new" / "keys.json"
    first = ensure_secrets(path, ["a", "b"])
    later = ensure_secrets(path, ["b", "c"])
    assert later == read_keys(path) == first | {"c": later["c"]}
    assert len({*later.values(), *ensure_secrets(tmp_path / "other.json", ["a"]).values()}) == 4
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_damaged_keys_file_is_neither_overwritten_nor_shown(tmp_path):
    path = tmp_path / "keys.json"
    path.write_text('{"keys": {"a": "hunter2"')
    with pytest.raises(UsageError, match="not a keys file") as refused:
        ensure_secrets(path, ["a"])
    assert "hunter2" not in str(refused.value)
    assert path.read_text() == '{"keys": {"a": "hunter2"'


def test_one_secret_cannot_open_two_keys(tmp_path):
    keys = load_config(None, {}).keys
    write_keys(tmp_path / "keys.json", dict.fromkeys(keys, "same"))
    with pytest.raises(UsageError, match="same secret"):
        Keyring(tmp_path / "keys.json", keys)


def test_export_hands_over_only_the_named_keys(tmp_path):
    assert (
        server("keys", "export", "top-1", "referee", "--out", "few.json", cwd=tmp_path).returncode
        == 0
    )
    everything = read_keys(tmp_path / "keys.json")
    assert read_keys(tmp_path / "few.json") == {
        name: everything[name] for name in ("top-1", "referee")
    }
    assert server("keys", "export", "top-1", "--out", "keys.json", cwd=tmp_path).returncode == 2
    assert read_keys(tmp_path / "keys.json") == everything


def test_a_bad_redis_url_is_not_shown(tmp_path):
    refused = server("--port", 0, "--redis", "redis://:hunter2/x@127.0.0.1", cwd=tmp_path)
    assert (refused.returncode, "hunter2" in refused.stderr) == (2, False)


def test_the_embedded_ledger_is_for_loopback_only(tmp_path):
    refused = server("--host", "0.0.0.0", "--port", 0, cwd=tmp_path)
    assert refused.returncode == 2
    assert "needs --redis" in refused.stderr


@pytest.mark.parametrize("option", ["--port", "--metrics-port"])
def test_a_busy_port_is_named(tmp_path, option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        refused = server("--port", 0, "--metrics-port", 0, option, port, cwd=tmp_path)
    assert refused.returncode == 1
    assert f"Cannot listen on 127.0.0.1:{port}" in refused.stderr


def test_a_bare_model_name_keeps_its_configured_source(tmp_path):
    config = config_of(
        tmp_path, '[models]\nsmall.source = "a"\nbig.source = "b"', models={"small": {}}
    )
    assert {name: model.source for name, model in config.models.items()} == {"small": "a"}


def test_paths_are_relative_to_the_config_and_options_to_the_shell(tmp_path):
    text = """keys_file = "k.json"
        models.a = { onnx = "a.onnx", class_names = "names.txt" }
        models.b = { factory = "b.py:build", weights = "/b.safetensors", input_size = [8, 8] }
        models.c = { source = "trained:c" }"""
    config = config_of(tmp_path, text)
    a, b, c = config.models.values()
    assert (config.keys_file, a.onnx) == (tmp_path / "k.json", tmp_path / "a.onnx")
    assert (a.class_names, str(b.weights)) == (tmp_path / "names.txt", "/b.safetensors")
    assert (b.factory, c.source) == (f"{tmp_path}/b.py:build", f"trained:{tmp_path}/c")
    assert config_of(tmp_path, f'base = "sub"\n{text}').keys_file == tmp_path / "sub/k.json"
    typed = config_of(tmp_path, text, keys_file="mine", models={"c": {"source": "trained:d"}})
    assert (str(typed.keys_file), typed.models["c"].source) == ("mine", "trained:d")


def test_options_before_a_subcommand_are_not_dropped(tmp_path):
    line = ("--keys-file", "real.json", "keys", "export", "top-1", "--out", "few.json")
    assert server(*line, cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())
