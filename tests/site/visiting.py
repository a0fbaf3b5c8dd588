"""Serves a built site on loopback, under a sub-path, as GitHub Pages would."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def served(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        finally:
            server.shutdown()


def bytes_until_playable(page, site):
    """Open the first page, and count all that it loads until its puzzle and its stampede are there."""
    responses = []
    page.on("response", lambda response: responses.append(response))
    with served(site) as address:
        page.goto(address)
        expect(page.get_by_role("button", name="Step: A")).to_be_visible()
        expect(page.locator(".rl-herd svg")).to_have_count(2)
        return sum(len(response.body()) for response in responses)
