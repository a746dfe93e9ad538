import json

from click.testing import CliRunner

from app.demo import demo


def test_the_demo_learns_its_cohort_and_keeps_only_the_results(tmp_path):
    ended = CliRunner().invoke(demo, ["--recipe", "linear", "--out", str(tmp_path)])
    assert ended.exit_code == 0, ended.output
    assert "sensitivity" in ended.output and f"Report: {tmp_path / 'report.html'}" in ended.output
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert next(model for model in metrics["models"] if model["name"] == metrics["best"])["test"]["auc"] > 0.75
    assert all(path.is_file() for path in tmp_path.iterdir())
