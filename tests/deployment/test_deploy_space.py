import shutil

import pytest

from tests.deployment.checkout import run_git
from tests.deployment.stub_hub import SPACE_ID, TOKEN

pytestmark = pytest.mark.slow


def test_new_space_uses_zerogpu_and_receives_application_files(hub, checkout):
    result = hub.run_deploy_script(checkout, SPACE_ID)
    assert result.stdout == f"{hub.url}/spaces/{SPACE_ID}\n", result.stderr
    assert (hub.space["sdk"], hub.space["hardware"], hub.commit_count) == ("gradio", "zero-a10g", 1)
    package_paths = run_git(checkout, "ls-files", "db", "judge", "leaderboard", "recount")
    assert set(hub.files) == {"LICENSE", "README.md", "app.py", "requirements.txt", *package_paths}
    assert "judge/builtin/adapter_model.safetensors" in hub.files
    assert all(content == (checkout / path).read_bytes() for path, content in hub.files.items())


def test_untracked_file_is_not_published(hub, checkout, tmp_path):
    clone = shutil.copytree(checkout, tmp_path / "clone")
    (clone / "db" / "private.db").write_text("audits")
    hub.run_deploy_script(clone, SPACE_ID, "--hardware", "cpu-basic").check_returncode()
    assert hub.space["hardware"] == "cpu-basic"
    assert "db/private.db" not in hub.files


def test_update_removes_only_obsolete_application_files(hub, checkout):
    hub.space = {"hardware": "cpu-upgrade"}
    hub.files = dict.fromkeys([".gitattributes", "my-judge/config.json", "db/gone.py", "app.py"], b"old")
    hub.run_deploy_script(checkout, SPACE_ID).check_returncode()
    assert "db/gone.py" not in hub.files
    retained_paths = {path for path, content in hub.files.items() if content == b"old"}
    assert retained_paths == {".gitattributes", "my-judge/config.json"}


@pytest.mark.parametrize(
    ("name", "token", "reason"),
    [(SPACE_ID, "expired", "Invalid username or password"), ("a/b/c", TOKEN, "namespace/repo_name")],
)
def test_rejected_upload_prints_message(hub, checkout, name, token, reason):
    result = hub.run_deploy_script(checkout, name, token=token)
    assert (result.returncode, hub.space) == (1, None)
    assert result.stderr.startswith("The upload failed.")
    assert reason in result.stderr


def test_unreachable_hub_prints_message(hub, unreachable_hub_variables, checkout):
    hub.url = unreachable_hub_variables["HF_ENDPOINT"]
    assert hub.run_deploy_script(checkout, SPACE_ID).stderr.startswith("The upload failed.")


def test_no_space_is_created_outside_a_clone(hub, checkout, tmp_path):
    copy_directory = shutil.copytree(checkout, tmp_path / "copy", ignore=shutil.ignore_patterns(".git"))
    assert "git clone" in hub.run_deploy_script(copy_directory, SPACE_ID).stderr
    assert hub.space is None
