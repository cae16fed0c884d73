"""Export and import."""

import json

import pytest

from duly import Duly
from tests.engram_stand_in import Engram, memory
from tests.support import ASK, MAPLE, SHALLOWER, UPRIGHT, command, contents, correct, save, say, stand_in, user

SMALL = [
    memory("Prefers dark mode"),
    memory("Lives in Oslo", user_id="bob"),
    memory("Talked about kites", "ConversationSummary", conversation_id="c1"),
    memory("Office opens at nine", "Handbook", None),
]


def export_engram(url, folder, *more, check=True):
    users = ("--user", "Alice", "--user", "bob")
    return command(
        "export-engram",
        "--base-url",
        url,
        "--out",
        folder,
        "--pause",
        0,
        *users,
        *more,
        env={"ENGRAM_API_KEY": "eng_key"},
        check=check,
    )


def exported(folder):
    return sorted(json.loads(line)["content"] for line in (folder / "memories.jsonl").read_text().splitlines())


def test_from_engram_to_duly(tmp_path, store):
    engram = Engram(SMALL, faults=[429, 503], has_list=False)
    with stand_in(engram) as url:
        assert "Exported 4 memories" in export_engram(url, tmp_path / "out").stdout
    assert {request[:2] for request in engram.requests} <= {
        ("GET", "/v1/groups"),
        ("POST", "/v1/memories/list"),
        ("POST", "/v1/memories/search"),
    }

    assert "Would import 4" in command("import", tmp_path / "out", "--store", store, "--dry-run").stdout
    assert not list(tmp_path.glob("*.db"))
    assert "ConversationSummary would gain from an LLM" in command("import", tmp_path / "out", "--store", store).stdout
    with Duly(store) as duly:
        for old in SMALL:
            new = duly.memories.get(old["id"], user_id=old.get("user_id", "").upper() or None).model_dump(mode="json")
            assert {key: new[key] for key in old} == {**old, "project_id": new["project_id"]}
        say(duly, "The office opens at eight.", "alice", properties={"conversation_id": "c9", "repo": "r"})
        assert contents(duly, None) == ["Office opens at nine"]
        later = [{"content": "Then about bees", "topic": "ConversationSummary"}]
        assert (
            say(duly, later, "alice", properties={"conversation_id": "c1"}).committed_operations.updated[0].memory_id
            == SMALL[2]["id"]
        )
        duly.memories.feedback(SMALL[0]["id"], "correct", "Prefers light mode")
        duly.memories.erase(SMALL[1]["id"])
        before = contents(duly, "alice"), contents(duly, "bob")
        assert "Imported 0 memories; 4 already there" in command("import", tmp_path / "out", "--store", store).stdout
        assert (contents(duly, "alice"), contents(duly, "bob")) == before


def test_full_slices_are_split_probed_and_named(tmp_path):
    notes = [memory(f"note {repo}{n}", "Notes", repo=repo) for repo in "abz" for n in range(70)]
    facts = [memory(f"fact{n} about subject{n % 12}") for n in range(260)]
    with stand_in(Engram(notes + facts)) as url:
        printed = export_engram(url, tmp_path, "--property", "repo=z").stdout
    assert exported(tmp_path) == sorted(m["content"] for m in notes + facts)
    assert printed.count("Unproven") == 2 and "default/Notes, user Alice (210 found)" in printed


def test_an_export_resumes(tmp_path):
    engram = Engram(SMALL, faults=[0, 0, 0, *[500] * 8])
    with stand_in(engram) as url:
        assert "resume" in export_engram(url, tmp_path, check=False).stderr
        with (tmp_path / "memories.jsonl").open("a") as file:
            file.write('{"id": "cut sh')
        engram.requests.clear()
        export_engram(url, tmp_path)
    assert exported(tmp_path) == sorted(m["content"] for m in SMALL)
    assert not any(body and body["topics"] == ["UserKnowledge"] for _, _, body in engram.requests)


@pytest.mark.parametrize("kinds", [("sqlite", "sqlite"), ("sqlite", "postgres"), ("postgres", "sqlite")])
def test_export_then_import_loses_nothing(new_store, tmp_path, kinds):
    source, target = map(new_store, kinds)
    with Duly(source, config="personalization") as duly:
        save(duly, UPRIGHT)
        save(duly, MAPLE, "theo", pinned=True)
        outcome = correct(duly, ASK, SHALLOWER)
        duly.feedback(signal="profile", user_id="mira", fields={"city": "Leeds\u2028"})
        duly.memories.delete(say(duly, [user("I keep bees.")]).committed_operations.created[0].memory_id)
        found = [(memory.id, memory.content) for memory in duly.memories.search(ASK, user_id="mira")]
    command("export", tmp_path / "all.jsonl", "--store", source)
    for _ in range(2):
        command("import", tmp_path / "all.jsonl", "--store", target)

    def rows(text):
        lines = map(json.loads, text.strip().split("\n"))
        local = ("epoch", "revision", "purged")
        kept = (
            {key: value for key, value in line.get("row", line).items() if key not in local}
            for line in lines
            if line.get("table") != "owners"
        )
        return sorted(json.dumps(row, sort_keys=True) for row in kept)

    assert rows(command("export", "--store", target).stdout) == rows((tmp_path / "all.jsonl").read_text())
    assert "maple" not in command("export", "--store", target, "--user", "mira").stdout
    with Duly(target) as duly:
        assert [(memory.id, memory.content) for memory in duly.memories.search(ASK, user_id="mira")] == found
        assert "Suppressed" in say(duly, [user("I keep bees.")]).skipped[0].reason
        duly.undo(outcome.id)
        assert UPRIGHT in contents(duly) and len(duly.memories.export("mira").memories) == 4


ROWS = [{"memory": "Likes tea, strong", "user_id": "ann"}, {"memory": "Lives in Åre", "user_id": "ann"}]


@pytest.mark.parametrize(
    "text",
    [
        'content,user_id\n"Likes tea, strong",ann\nLives in Åre,ann\n',
        "\ufeffMy memories\r\n\r\nUser ID;Content;\r\nann;Likes tea, strong;\r\n;;\r\nann; Lives in Åre ;\r\n",
        "TEXT\tuserId\nLikes tea, strong\tann\nLives in Åre\tann",
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
        json.dumps(ROWS),
        "\ufeff"
        + json.dumps(
            {"results": [{**row, "hash": "h", "metadata": None, "updated_at": None} for row in ROWS]}, indent=2
        ),
    ],
    ids=["csv", "spreadsheet", "tabs", "lines", "list", "mem0"],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "rows.txt").write_bytes(text.encode())
    command("import", "rows.txt", cwd=tmp_path)
    with Duly(tmp_path / "duly.db") as duly:
        assert contents(duly, "ann") == ["Likes tea, strong", "Lives in Åre"]


def test_bad_rows_are_named_and_the_rest_imported(tmp_path):
    rows = 'content,user_id,created_at\n"two\nlines",ann,\n,ann,\nno user,,\n'
    rows += "bad date,ann,01/02/2024\na,b,c,d\nfine,ann,2024-02-01\n"
    (tmp_path / "rows.csv").write_text(rows)
    for imported in (2, 0):
        done = command("import", "rows.csv", "--json", cwd=tmp_path, check=False)
        assert (done.returncode, json.loads(done.stdout)["imported"]) == (1, imported)
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == [f"rows.csv, line {n}" for n in (4, 5, 6, 7)]
    assert "does not exist" in command("export", "--store", "typo.db", cwd=tmp_path, check=False).stderr


def test_an_export_never_overwrites_a_store_and_its_faults_are_named_on_import(new_store, tmp_path):
    source, target, file = new_store("sqlite"), new_store("sqlite"), tmp_path / "export.jsonl"
    for store in (source, target):
        with Duly(store) as duly:
            say(duly, [user("I keep bees.")])
    refused = command("export", source, "--store", source, check=False)
    assert refused.returncode == 1 and "is a database" in refused.stderr
    assert "is a folder" in command("export", ".", "--store", source, check=False).stderr

    command("export", file, "--store", source)
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:4]))
    imported = command("import", file, "--store", target, check=False)
    assert imported.returncode == 1 and "cut short" in imported.stderr
    assert "cannot read the export's hashes" in imported.stdout
