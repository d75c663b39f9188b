"""Build a git repository and a wheel from the working tree."""

import shutil
import subprocess
import sys

from huggingface_hub import metadata_load

from tests.paths import REPOSITORY_ROOT

FRONT_MATTER = metadata_load(REPOSITORY_ROOT / "README.md")


def run_git(directory, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=directory, text=True).splitlines()


def commit_working_tree(directory):
    for path in run_git(REPOSITORY_ROOT, "ls-files", "--cached", "--others", "--exclude-standard"):
        if (REPOSITORY_ROOT / path).is_file():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY_ROOT / path, directory / path)
    run_git(directory, "init", "--quiet")
    run_git(directory, "add", ".")
    git_options = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    run_git(directory, *git_options, "commit", "--quiet", "--message", "Working tree")
    return directory


def build_wheel(checkout, directory):
    command = [
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--wheel-dir",
        directory,
        checkout,
    ]
    subprocess.run([sys.executable, "-m", *command], check=True)
    return next(directory.glob("*.whl"))
