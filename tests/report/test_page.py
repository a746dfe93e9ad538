import re
import subprocess
import sys

from pipelines.findings import Finding
from pipelines.report.page import write_page


def test_users_text_stays_text(tmp_path):
    name = "<script>alert(1)</script>"
    write_page(tmp_path / "page.html", name, [Finding(name, name, [{name: name}])])
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 6


def test_a_training_report_holds_its_tables_and_curves_and_loads_nothing(
    genorisk, small_files, h2o_address, tmp_path, monkeypatch
):
    for name, value in vars(h2o_address()).items():
        monkeypatch.setenv(f"GENORISK_H2O_{name.upper()}", value)
    assert (
        genorisk(
            "run", small_files.prefix, "--recipe", "preterm-baseline", "--set", "epochs=3", "--out", tmp_path
        ).returncode
        == 0
    )
    page = (tmp_path / "report.html").read_text()
    for expected in (
        "Test rows",
        "Validation rows",
        "ROC curves on test rows",
        "p&lt;5e-08 4x10: logloss and AUC by epoch",
    ):
        assert expected in page
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}


def test_a_linear_models_outputs_import_no_slow_library(small_files, tmp_path):
    command = ["-X", "importtime", "-m", "app", "run", small_files.prefix, "--recipe", "linear", "--out", tmp_path]
    log = subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "pipelines.report.svg" in imported
    assert not imported & {"pandas", "httpx"}
