from contextlib import closing
from dataclasses import replace

import pytest

from db import NotFoundError, open_database
from judge.errors import RecountError
from recount.bias.config import build_study_config, resolve_models
from recount.bias.dataset import Item
from recount.bias.runner import run_study
from recount.bias.store import StudyQuota, StudyStore
from tests.judge.rating.helpers import save_tiny_model

ITEMS = [Item(str(index), f"d{index // 3}", "", "Rain fell.", f"Text {index}.", {}) for index in range(9)]


@pytest.fixture
def store():
    with closing(open_database()) as database:
        yield StudyStore(database)


def create_study(store, model="org/model", **options):
    config = build_study_config(resolve_models(main=model, assistant=model), **options)
    return store.get_or_create_study("texts", config, ITEMS)


@pytest.mark.slow
def test_interrupted_study_resumes_to_same_result(store, tmp_path):
    def interrupt_after_half(progress):
        if progress.done > progress.total / 2:
            raise KeyboardInterrupt

    model_path, updates = save_tiny_model(tmp_path / "model"), []
    with pytest.raises(KeyboardInterrupt):
        run_study(create_study(store, model_path), interrupt_after_half)
    run_study(resumed_study := create_study(store, model_path), updates.append)
    run_study(uninterrupted_study := create_study(replace(store, owner="other"), model_path))
    assert [(progress.done, progress.total) for progress in updates if progress.total] == [(9, 9)]
    assert resumed_study.load_log_probs() == uninterrupted_study.load_log_probs()
    assert resumed_study.load_summary() == uninterrupted_study.load_summary()


@pytest.mark.slow
def test_retrained_model_creates_new_study(store, tmp_path):
    first, second = (create_study(store, save_tiny_model(tmp_path / "model", seed)) for seed in (1, 2))
    assert first.info.id != second.info.id


def test_new_hub_commit_creates_new_study(store, monkeypatch):
    def create_study_at_commit(commit):
        monkeypatch.setattr("recount.bias.store.find_commit", lambda _: commit)
        return create_study(store).info.id

    assert create_study_at_commit("a") == create_study_at_commit("a") != create_study_at_commit("b")


@pytest.mark.slow
def test_model_load_failure_deletes_empty_study(store, tmp_path):
    (tmp_path / "model.safetensors").symlink_to(tmp_path / "missing")
    with pytest.raises(RecountError, match="could not be loaded"):
        run_study(create_study(store, str(tmp_path)))
    assert store.list_studies() == []


def test_study_is_hidden_from_other_owners(store):
    study, other_store = create_study(store), replace(store, owner="other")
    assert other_store.list_studies() == []
    with pytest.raises(NotFoundError):
        other_store.open_study(study.info.id)


@pytest.mark.parametrize("quota", [StudyQuota(max_studies=1, max_bytes=10**9), StudyQuota(9, 20_000)])
def test_quota_limits_study_count_and_size(store, quota):
    limited_store = replace(store, quota=quota)
    first_study = create_study(limited_store)
    with pytest.raises(RecountError, match="Delete a study"):
        create_study(limited_store, ranges=["1-20"])
    first_study.delete()
    assert create_study(limited_store, ranges=["1-20"]).info.fraction_done == 0
