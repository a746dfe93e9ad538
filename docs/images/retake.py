"""Retakes web.png: the page after `auto` has run on a simulated cohort. Run as `python docs/images/retake.py`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from app.client import local_service

COHORT = {"samples": 1500, "variants": 3000, "causal": 12, "heritability": 0.6, "seed": 1}


def retake() -> None:
    with tempfile.TemporaryDirectory() as folder, local_service(Path(folder, "home")) as (client, _):
        dataset = client.follow(client.submit(kind="simulate", **COHORT))["dataset"]
        job = client.follow(client.submit(kind="train", dataset=dataset, recipe="auto", covariates=["sex"]))
        if job["error"]:
            raise SystemExit(job["error"])
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 1400})
            page.goto(f"{client.url}/#/jobs/{job['id']}")
            bottom = page.locator(".card:has(.leaderboard)").evaluate("card => card.getBoundingClientRect().bottom")
            area = {"x": 0, "y": 0, "width": 1200, "height": bottom + 15}
            page.screenshot(path=Path(__file__).with_name("web.png"), clip=area)


if __name__ == "__main__":
    retake()
