"""Headless Chromium for tests. They are skipped where a part is missing, unless KERASSSL_NEEDS_BROWSER is set."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("KERASSSL_NEEDS_BROWSER") else pytest.skip)(f"needs {what}")


@contextmanager
def page(width=1000, height=700):
    """A Playwright page. An error in one of its scripts fails the test."""
    require(chromium := shutil.which("chromium") or shutil.which("chromium-browser"), "chromium on PATH")
    require(find_spec("playwright"), "pip install playwright")
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, timeout=0) as browser:
        opened = browser.new_page(viewport={"width": width, "height": height})
        opened.set_default_timeout(300_000)
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


@contextmanager
def served(folder):
    """The address of a folder on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
