"""Run by an installed Duly, outside the checkout: the loop, the console and the widget, with no extras."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import httpx2

import duly

assert "site-packages" in duly.__file__ and Path(duly.__file__).with_name("py.typed").exists()
assert not [
    name for name in ("torch", "psycopg", "langgraph", "autogen_core", "agent_framework", "mcp") if find_spec(name)
]

with subprocess.Popen(
    [Path(sys.executable).with_name("duly"), "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
) as server:
    try:
        printed = ""
        while "Try it" not in printed:
            printed += next(server.stdout)
        url, key, link = (
            re.search(pattern, printed)[0] for pattern in (r"http://\S+", r"(?<=now: )\S+", r"/console/enter\S+")
        )
        client = duly.Duly(url, api_key=key)
        client.remember("I live in Leeds.", user_id="mira")
        outcome = client.feedback(
            client.recall("Where am I?", user_id="mira").id, "thumbs_down", correction="I moved to York."
        )
        assert [change.action for change in outcome.changes] == ["created", "superseded"]
        with httpx2.Client(base_url=url, follow_redirects=True) as web:
            for path, text in (
                (link, "duly-memories"),
                ("/console/memories", "I moved to York."),
                ("/widget.js", "duly-feedback"),
                ("/static/console.css", "color-scheme"),
                ("/static/vendor/swagger-ui-bundle.js", "SwaggerUIBundle"),
            ):
                assert text in web.get(path).text, path
    finally:
        server.terminate()
print("The installed package works.")
