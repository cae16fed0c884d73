"""The command, with each step in a process of its own."""

import json
import re
import subprocess
import sys

import httpx2

from tests.support import ASK, MAPLE, SHALLOWER, UPRIGHT, command


def test_the_loop(store):
    def run(*arguments):
        return command(*arguments, "--store", store).stdout

    def data(*arguments):
        return json.loads(run(*arguments, "--json"))

    rake = data("remember", UPRIGHT, "--user", "mira")["changes"][0]["memory_id"]
    receipt = re.search(r"Receipt (\S+)", run("recall", ASK, "--user", "mira"))[1]
    outcome = data("feedback", receipt, "thumbs_down", "--correction", SHALLOWER)
    assert [memory["content"] for memory in data("recall", ASK, "--user", "mira")["memories"]] == [SHALLOWER]
    assert "restored" in run("undo", outcome["id"])
    assert "superseded" in run("history", rake)
    assert "Erased 1 memory" in run("forget", rake, "--hard")
    assert data("list", "--user", "mira")["memories"] == []


def test_text_is_printed_as_text_and_errors_as_one_line(tmp_path):
    shown = command("remember", "[bold]x[/bold] \x1b[2J", "--user", "mira", cwd=tmp_path).stdout
    assert "[bold]x[/bold]" in shown and "\x1b" not in shown
    failed = command("undo", "nonsense", cwd=tmp_path, check=False)
    assert (failed.returncode, failed.stderr) == (1, "duly: id: must be a UUID.\n")
    misfit = command("feedback", "nonsense", "irrelevant", "--score", "0", cwd=tmp_path, check=False)
    assert "does not go with the signal irrelevant" in misfit.stderr


def test_serve_prints_a_key_that_works(tmp_path):
    arguments = [sys.executable, "-m", "duly", "serve", "--port", "0"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = "".join(iter(process.stdout.readline, "\n"))
            url, key = re.search(r"http://\S+", printed)[0], re.search(r"duly_[\w-]+", printed)[0]
            assert httpx2.get(f"{url}/health").json()["status"] == "healthy"
            assert "https://" not in httpx2.get(f"{url}/docs").text
            assert "/v1/recall" in httpx2.get(f"{url}/openapi.json").json()["paths"]
            remote = {"DULY_STORE": url, "DULY_API_KEY": key}
            app_key = json.loads(command("keys", "create", "--json", env=remote).stdout)["key"]
            assert "Saved" in command("remember", MAPLE, "-u", "mira", env={**remote, "DULY_API_KEY": app_key}).stdout
            taken = command("serve", "--port", url.rpartition(":")[2], cwd=tmp_path, check=False)
            assert "already in use" in taken.stderr
        finally:
            process.terminate()


def test_a_new_store_is_announced(tmp_path):
    first, second = (command("list", "--store", "typo.db", cwd=tmp_path).stderr for _ in range(2))
    assert (first, second) == ('Created the project "default" in typo.db.\n', "")
