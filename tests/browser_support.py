"""Pages opened in headless Chromium, with their errors and requests recorded."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@dataclass
class Visit:
    page: Page
    errors: list[str] = field(default_factory=list)  # console errors and uncaught exceptions
    requests: list[str] = field(default_factory=list)  # addresses asked for besides the file itself; none is sent


@contextmanager
def browser(path, width=1200, height=900):
    """Open the HTML file `path` and yield a Visit. Playwright allows one at a time in a thread."""
    address = path.resolve().as_uri()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        try:
            visit = Visit(chromium.new_page(viewport={"width": width, "height": height}))

            def admit_only_the_file(route):
                if route.request.url == address:
                    route.continue_()
                else:
                    visit.requests.append(route.request.url)
                    route.abort()

            visit.page.route("**/*", admit_only_the_file)
            visit.page.on("console", lambda line: visit.errors.append(line.text) if line.type == "error" else None)
            visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
            visit.page.goto(address)
            yield visit
        finally:
            chromium.close()
