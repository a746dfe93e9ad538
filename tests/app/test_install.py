"""The install script in an empty project, with nothing on PATH but stand-ins that record their calls."""

import shutil
import subprocess
from pathlib import Path

import pytest

PYTHON = """
case "$*" in
    --version) echo "Python {version}" ;;
    *version_info*) case {version} in 3.11*|3.12*) ;; *) exit 1 ;; esac ;;
    *find_java*) [ -e java-is-here ] ;;
    *venv*) mkdir -p .venv/bin; cp "$0" .venv/bin/python; cp "$0" .venv/bin/pip ;;
esac
"""


class Project:
    def __init__(self, root):
        self.root, self.bin = root, root / "bin"
        self.bin.mkdir()
        (root / "scripts").mkdir()
        shutil.copy(Path(__file__).parents[2] / "scripts" / "install.sh", root / "scripts")
        for name in ("dirname", "mkdir", "cp", "env", "rm", "ln"):
            (self.bin / name).symlink_to(shutil.which(name))

    def add(self, name, script):
        (self.bin / name).write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >> calls\n{script}\n')
        (self.bin / name).chmod(0o755)

    def install(self, **environment):
        calls = self.root / "calls"
        calls.write_text("")
        command = [shutil.which("bash"), self.root / "scripts" / "install.sh"]
        environment |= {"PATH": str(self.bin), "HOME": str(self.root)}
        return subprocess.run(command, env=environment, capture_output=True, text=True), calls.read_text()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.add("python3", PYTHON.format(version="3.13.1"))
    project.add("python3.11", PYTHON.format(version="3.11.9"))
    return project


def test_a_supported_python_is_found_and_its_venv_is_reused(project):
    (project.root / "java-is-here").touch()
    ended, calls = project.install()
    assert ended.returncode == 0
    assert "python3.11 -m venv" in calls and "--requirement requirements.lock --editable ." in calls
    ended, calls = project.install()
    assert ended.returncode == 0 and "-m venv" not in calls


def test_an_unsupported_python_is_explained(project):
    chosen, _ = project.install(PYTHON="python3")
    (project.bin / "python3.11").unlink()
    found, _ = project.install()
    for ended in (chosen, found):
        assert ended.returncode == 1
        assert "Python 3.13.1" in ended.stderr and "3.11 or 3.12" in ended.stderr
    assert not (project.root / ".venv").exists()


def test_java_comes_from_conda_forge_into_the_venv(project):
    project.add("micromamba", ": > java-is-here")
    project.add("apt-get", "")
    ended, calls = project.install()
    assert ended.returncode == 0
    assert f"--prefix {project.root}/.venv/java" in calls and "apt-get" not in calls


@pytest.mark.parametrize("user", [0, 1000])
def test_java_comes_from_debian_when_conda_forge_fails(project, user):
    project.add("conda", "exit 1")
    project.add("id", f"echo {user}")
    project.add("sudo", '"$@"')
    project.add("apt-get", '[ "$1" = update ] || : > java-is-here')
    ended, calls = project.install()
    assert ended.returncode == 0
    assert "openjdk-17-jre-headless" in calls and ("sudo" in calls) == bool(user)


def test_java_that_cannot_be_installed_is_explained(project):
    ended, _ = project.install()
    assert ended.returncode == 1 and "JAVA_HOME" in ended.stderr
