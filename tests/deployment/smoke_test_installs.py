"""`make rehearse-installs`: installs the wheel and the git URL in a clean environment."""

import sys

import pytest

from tests.deployment.checkout import build_wheel
from tests.deployment.environments import Environment, run_browser_audit, run_cli_audit, run_server


@pytest.fixture(scope="module", params=["git URL", "wheel"])
def installed_environment(request, checkout, environments_directory, tmp_path_factory):
    environment = Environment(sys.executable, environments_directory / "installs")
    if request.param == "wheel":
        environment.install(build_wheel(checkout, tmp_path_factory.mktemp("wheel")))
    else:
        environment.install(f"git+{checkout.as_uri()}")
    yield environment
    environment.run_pip("uninstall", "--yes", "leaderboard-recount")


def test_audit_and_serve_work_offline_after_first_download(
    installed_environment, answers_path, expected_scores, unreachable_hub_variables, open_page, tmp_path
):
    online_variables = installed_environment.build_variables(tmp_path)
    offline_variables = online_variables | unreachable_hub_variables
    for name, env in ("online", online_variables), ("offline", offline_variables):
        assert (
            run_cli_audit(["recount"], answers_path, tmp_path / name, cwd=tmp_path, env=env)
            == expected_scores
        )
    with run_server(["recount", "serve"], offline_variables, cwd=tmp_path) as server:
        assert run_browser_audit(open_page(server), answers_path) == expected_scores
