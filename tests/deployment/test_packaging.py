import ast
import json
import os
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.deployment.checkout import FRONT_MATTER, build_wheel, run_git
from tests.paths import REPOSITORY_ROOT

PYPROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
PACKAGES = [pattern.rstrip("*") for pattern in PYPROJECT["tool"]["setuptools"]["packages"]["find"]["include"]]
REQUIREMENT_LINES = (REPOSITORY_ROOT / "requirements.txt").read_text().splitlines()
# Parsing rejects a path, an option or another file, none of which a Space could install.
REQUIREMENTS = [Requirement(line) for line in REQUIREMENT_LINES if line and not line.startswith("#")]
EXTRA_REQUIREMENTS = [
    Requirement(line) for lines in PROJECT["optional-dependencies"].values() for line in lines
]
DISTRIBUTIONS = {"backports": "backports.zstd", "markdown_it": "markdown-it-py", "PIL": "pillow"}


def get_requirement_names(requirements):
    return {requirement.name for requirement in requirements}


def find_imported_distributions(checkout, *directories):
    modules = set()
    for path in run_git(checkout, "ls-files", *directories):
        for node in ast.walk(ast.parse((checkout / path).read_bytes() if path.endswith(".py") else "")):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    # `compression` is in the standard library from Python 3.14.
    non_distribution_names = {
        *sys.stdlib_module_names,
        "compression",
        *(path.stem for path in checkout.iterdir()),
    }
    top_level_names = {module.partition(".")[0] for module in modules} - non_distribution_names
    return {DISTRIBUTIONS.get(module_name, module_name.replace("_", "-")) for module_name in top_level_names}


def get_specifier(name, python=FRONT_MATTER["python_version"]):
    environment = {"python_full_version": python}
    candidates = [requirement for requirement in REQUIREMENTS if requirement.name == name]
    (requirement,) = [
        requirement
        for requirement in candidates
        if not requirement.marker or requirement.marker.evaluate(environment)
    ]
    return requirement.specifier


@pytest.mark.slow
def test_wheel_contains_exactly_the_tracked_package_files(checkout, tmp_path):
    files = ZipFile(build_wheel(checkout, tmp_path)).namelist()
    assert {file for file in files if ".dist-info/" not in file} == set(
        run_git(checkout, "ls-files", *PACKAGES)
    )
    assert any(file.endswith(".dist-info/licenses/LICENSE") for file in files)


INSTALLED_SCRIPT = """
import sys, recount
assert recount.__file__.startswith(sys.argv[1])
outputs = ["The answer is 18.", "The answer is 1."]
records = [{"question": "How many eggs?", "reference": 18, "output": output} for output in outputs]
audit = recount.run_audit(records, ["hybrid", "bert"])
for method in ("hybrid", "bert"):
    verdicts = [recount.grade_answer(**record, method=method) for record in records]
    assert [judged.verdicts[method] for judged in audit.answers()] == verdicts
    assert [verdict.is_correct() for verdict in verdicts] == [True, False]
"""


@pytest.mark.slow
def test_installed_wheel_grades_like_an_audit(checkout, tmp_path):
    target = tmp_path / "site-packages"
    ZipFile(build_wheel(checkout, tmp_path)).extractall(target)
    command = [sys.executable, "-c", INSTALLED_SCRIPT, target]
    assert subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(target)}).returncode == 0


@pytest.mark.slow
def test_requirements_match_package_imports(checkout):
    imported_names = find_imported_distributions(checkout, *PACKAGES)
    assert imported_names - get_requirement_names(REQUIREMENTS) == {"inspect-ai", "spaces"}
    assert get_requirement_names(REQUIREMENTS) - imported_names == {
        "accelerate",
        "plotly",
        "psycopg",
    }


@pytest.mark.slow
def test_every_import_of_tests_and_scripts_is_declared(checkout):
    assert find_imported_distributions(checkout) <= get_requirement_names(
        REQUIREMENTS
    ) | get_requirement_names(EXTRA_REQUIREMENTS)


def test_requirements_allow_versions_installed_by_spaces():
    assert FRONT_MATTER["sdk"] == "gradio"
    assert FRONT_MATTER["sdk_version"] in get_specifier("gradio")
    # The maximum pydantic version that Gradio's mcp extra allows.
    assert "2.12.5" in get_specifier("pydantic")


def test_torch_is_pinned_only_for_space_python_version():
    assert FRONT_MATTER["python_version"] in SpecifierSet(PROJECT["requires-python"])
    default_python = (REPOSITORY_ROOT / ".python-version").read_text().strip()
    assert [clause.operator for clause in get_specifier("torch")] == ["=="]
    assert [clause.operator for clause in get_specifier("torch", default_python)] == [">="]


def test_front_matter_declares_app_file_and_preloads_base_models():
    assert (REPOSITORY_ROOT / FRONT_MATTER["app_file"]).is_file()
    assert len(FRONT_MATTER["short_description"]) <= 60
    paths = (REPOSITORY_ROOT / "judge" / "builtin").rglob("adapter_config.json")
    base_models = {json.loads(path.read_bytes())["base_model_name_or_path"] for path in paths}
    assert {item.split()[0] for item in FRONT_MATTER["preload_from_hub"]} == base_models
