"""The sliders as a reader meets them: in JupyterLab, in Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from ivlib.files import bundled

NOTEBOOK = bundled("notebooks") / "02_partitioning.ipynb"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE = 300  # seconds: the notebook may have to train the demo system
KERNEL_IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the test of the sliders needs chromium on PATH")


@pytest.fixture
def lab(tmp_path):
    """The address of a copy of the notebook, in a JupyterLab on loopback that shares no settings with the user's."""
    shutil.copy(NOTEBOOK, tmp_path)
    settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    token = secrets.token_hex()
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | folders | {"JUPYTER_TOKEN": token}
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE
        while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):  # written after the file with the address
            assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        url = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())["url"]
        yield f"{url}lab/tree/{NOTEBOOK.name}?token={token}"
    finally:
        server.terminate()
        server.wait()


def test_moving_n_and_r_redraws_the_figure_in_place(lab, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(lab)
        page.wait_for_function(KERNEL_IS_IDLE)
        page.evaluate("""async () => {
            jupyterapp.shell.currentWidget.content.notebookConfig = {
                ...jupyterapp.shell.currentWidget.content.notebookConfig, windowingMode: 'none'};  // draw every cell
            await jupyterapp.commands.execute('notebook:run-all-cells');
        }""")
        assert page.locator("[data-mime-type='application/vnd.jupyter.error']").all_inner_texts() == []
        assert page.locator(".jp-OutputArea", has_text="Traceback").all_inner_texts() == []

        cell = page.locator(".jp-CodeCell", has=page.locator(".widget-slider", has_text="Resamplings R"))
        cell = cell.filter(has=page.locator(".widget-slider", has_text="Partitions N")).first
        figure = cell.locator(".jp-RenderedImage img")
        for name in "Partitions N", "Resamplings R":
            before = figure.get_attribute("src")
            handle = cell.locator(".widget-slider", has_text=name).locator(".noUi-handle")
            handle.hover()
            box = handle.bounding_box()
            page.mouse.down()
            page.mouse.move(box["x"] - 40, box["y"], steps=4)
            page.mouse.up()
            expect(figure).not_to_have_attribute("src", before, timeout=60_000)
            expect(figure).to_have_count(1)
            expect(cell.locator("progress")).to_have_count(0)
        cell.screenshot(path=tmp_path / "sliders.png")
