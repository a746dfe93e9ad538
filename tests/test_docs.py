"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from app.cli.main import commands
from app.cli.task_command import parse_request
from pipelines.tasks.train import TrainTask

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_commands_parse(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for line in re.findall(
        r"^(?:\.venv/bin/)?genorisk (.*)", "".join(blocks(page, "sh|bash")).replace("\\\n", ""), re.M
    ):
        name, *arguments = shlex.split(line, comments=True)
        options = commands.get_command(None, name).make_context(name, arguments).params
        if name == "run" and not (options["recipe"] or "").endswith(".toml"):
            assert parse_request(TrainTask, options).resolved_recipe().name


def test_the_python_example_runs(small_files, h2o_address, tmp_path, monkeypatch):
    for path in small_files.prefix.parent.iterdir():
        (tmp_path / path.name).symlink_to(path)
    for name, value in vars(h2o_address()).items():
        monkeypatch.setenv(f"GENORISK_H2O_{name.upper()}", value)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks(ROOT / "docs" / "python.md", "python")[0], names)
    assert names["risks"].shape == (601,)
    assert names["risks"].std() > 0.05
