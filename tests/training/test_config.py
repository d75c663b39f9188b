import pytest

from judge.errors import RecountError
from training.config import BUNDLED_CONFIGS_DIRECTORY, find_config, load_config
from training.tasks import find_task


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fine_tune]\nepoch = 2", "fine_tune.epoch: Unexpected"),
        ("[fine_tune]\nepochs = 'many'", "fine_tune.epochs: .*number"),
        ("[fine_tune]\nbatch_size = 0", "fine_tune.batch_size: .*greater than 0"),
        ("[fine_tune]\ndropout = 1", "fine_tune.dropout: .*less than 1"),
        ("[fine_tune]\nmax_length = 1", "fine_tune.max_length: .*greater than or equal"),
        ("[mix]\nvalidation_share = 5", "mix.validation_share: .*less than 1"),
        ("layout = 'wide'", "layout: .*'evidence'"),
        ("[label]", "label.model: Field required"),
        ("[generate]\nmodels = []\ntasks = ['gsm8k']", "generate.models: .*at least 1 item"),
        ("[generate]\nmodels = [{name = 'm'}]\ntasks = [{name = 't', kind = 'math'}]", "dataset and files"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_invalid_config_error_names_key(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(RecountError, match=message):
        load_config(tmp_path / "c.toml")


def test_paths_are_relative_to_config_and_expand_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELS", str(tmp_path / "labels"))
    (tmp_path / "c.toml").write_text("[mix]\nlabelled = ['a.jsonl', '$LABELS/b.jsonl']")
    expected = tmp_path / "a.jsonl", tmp_path / "labels/b.jsonl"
    assert load_config(tmp_path / "c.toml").mix.labelled == expected


def test_bundled_configs_load():
    names = [path.stem for path in BUNDLED_CONFIGS_DIRECTORY.glob("*.toml")]
    configs = {name: load_config(find_config(name)) for name in names}
    assert set(configs) == {"builtin", "paper"}
    tasks = [find_task(name) for name in configs["paper"].generate.tasks]
    assert len([task for task in tasks if task.name in configs["paper"].mix.held_out_tasks]) == 15


def test_unknown_config_error_lists_bundled_configs():
    with pytest.raises(RecountError, match="builtin, paper"):
        find_config("papers")
