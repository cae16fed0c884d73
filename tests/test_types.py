"""A type checker catches slips, and the OpenAPI document is fit to generate a client from."""

import re
import subprocess
import sys

from duly.schema.routes import ROUTES
from duly.schema.settings import Options, Settings
from tests.support import ROOT

PROGRAM = """
from duly import AsyncDuly, Duly
from duly.engine.draft import Draft
from duly.schema.records import MemoryRecord
from duly.store.session import Session

duly = Duly("memory.db", model="openai:some-model", workers=1)
outcome = duly.feedback("id", "thumbs_down", chips=["too_long"])
duly.memories.add([{"role": "user", "content": "Hello"}])
duly.feedback("id", "thumb_down")  # refused
Duly("memory.db", modle="x")  # refused
AsyncDuly("memory.db", modle="x")  # refused
duly.memories.add(5)  # refused
duly.feedback("id", "thumbs_down", chips="too_long")  # refused
print(outcome.status == "applied")
print(outcome.status == "aplied")  # refused

def inside(session: Session, draft: Draft, memory: MemoryRecord) -> None:
    session.memories.find(user_id="mira")
    session.memories.find(usr_id="mira")  # refused
    draft.change(memory, "updated", contnet="x")  # refused
"""


def test_mypy_refuses_each_slip_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "program.py"], cwd=ROOT, capture_output=True, text=True
    )
    refused = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# refused")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", done.stdout))) == refused, done.stdout


def test_the_keywords_are_the_settings():
    assert {*Options.__annotations__, "store", "api_key", "config", "project"} == set(Settings.model_fields)


def test_operations_have_ids_and_named_bodies_whose_examples_work(http):
    document = http.get("/openapi.json").json()
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert "applied" in document["components"]["schemas"]["Outcome"]["properties"]["status"]["enum"]
    for route in (route for route in ROUTES if route.has_body):
        body = document["paths"][route.path][route.method.lower()]["requestBody"]["content"]["application/json"]
        assert body["schema"]["$ref"].endswith("Body")
        path = route.path.format(id="00000000-0000-4000-8000-000000000000")
        answer = http.request(route.method, path, json=body["example"])
        assert answer.status_code in ((404,) if route.path_fields else (200, 204)), answer.text
