"""mem0's pages, and files as spreadsheets save them."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from duly import Duly
from duly.transfer import dates
from tests.support import command, contents, save, stand_in
from tests.test_embedders import hashed

IDS = [str(uuid.UUID(int=number)) for number in range(9)]


@pytest.fixture
def load(tmp_path):
    def run(*files, options=(), suffix="json", **more):
        for at, content in enumerate(files):
            (tmp_path / f"{at}.{suffix}").write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
        return command(
            "import", *(f"{at}.{suffix}" for at in range(len(files))), *options, cwd=tmp_path, check=False, **more
        )

    return run


def row(number, text, **more):
    return {"id": IDS[number], "memory": text, "user_id": "mira", "created_at": "2026-01-05T10:00:00-08:00", **more}


def test_mem0s_fields_are_honoured(load, tmp_path):
    rows = [
        row(0, "Lives in Lisbon", replaced_by=IDS[1]),
        row(1, "Lives in Porto", session_id="s1"),
        row(2, "Is on a trial plan", expiration_date="2026-01-31"),
        row(3, "Has a visa", expiration_date="2999-01-31"),
        row(4, "Recommended a tapas bar", attributed_to="assistant"),
        row(5, "I am a helpful bot", role="assistant"),
    ]
    assert "assistant's words" in load({"results": rows}).stdout
    with Duly(tmp_path / "duly.db") as duly:
        recalled = sorted(memory.content for memory in duly.recall("plan", user_id="mira", min_score=0).memories)
        assert recalled == contents(duly) == ["Has a visa", "Lives in Porto"]
        porto, visa = (duly.memories.get(IDS[number], user_id="mira") for number in (1, 3))
        assert (porto.supersedes, porto.provenance) == ([IDS[0]], {"session_id": "s1"})
        assert visa.expires_at == datetime(2999, 2, 1, tzinfo=UTC) and len(contents(duly, include_inactive=True)) == 6


def test_users_with_one_agent_each_are_told_apart_whatever_their_column_is_called(load):
    rows = [
        {"memory": "Likes fish", "User": "ann", "agent_id": "chef"},
        {"memory": "Runs", "User": "bo", "agent_id": "coach"},
    ]
    assert load(rows).returncode == 0


def test_agents_are_merged_only_when_asked(load, toml, tmp_path):
    chef, coach = [row(0, "Likes fish", agent_id="chef")], [row(1, "Runs daily", agent_id="coach")]
    refused = load(chef + coach)
    assert refused.returncode == 1 and "--merge-agents" in refused.stderr
    assert [load(chef).returncode, load(coach).returncode, load(coach, options=["--merge-agents"]).returncode] == [
        0,
        1,
        0,
    ]
    apart = toml('[groups.default.topics.Facts]\nproperties = ["agent_id"]')
    assert load(chef + coach, options=["--project", "apart", "--config", apart]).returncode == 0
    with Duly(tmp_path / "duly.db", project="apart") as duly:
        assert contents(duly, properties={"agent_id": "chef"}) == ["Likes fish"]


FIRST = {"count": 2, "next": "https://mem0.example/?page=2", "results": [row(0, "Likes fish")]}
LAST = {"count": 2, "next": None, "results": [row(1, "Runs daily")]}


@pytest.mark.parametrize(
    ("files", "imported", "fault"),
    [
        ([FIRST, LAST], 2, ""),
        ([[FIRST, LAST]], 2, ""),
        ([f"{json.dumps(FIRST)}\n{json.dumps(LAST)}\n".encode()], 2, ""),
        ([LAST], 1, "1 of the 2"),
        ([{"results": FIRST["results"], "next": FIRST["next"]}], 1, "next page"),
    ],
)
def test_pages(load, files, imported, fault):
    done = load(*files, options=["--json"])
    assert (json.loads(done.stdout)["imported"], done.returncode) == (imported, bool(fault)) and fault in done.stderr


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_german_spreadsheet(load, tmp_path, encoding):
    text = "Memory\r\n\r\nUser;Memory;Pinned;Created at\r\nmira;Wohnt in Köln, zahlt 5 €;WAHR;01.02.2024\r\n"
    assert load(f"{text}mira;Mag Tee;FALSCH;17.08.2023\r\n".encode(encoding), suffix="csv").returncode == 0
    with Duly(tmp_path / "duly.db") as duly:
        found = [(m.content, m.pinned, f"{m.created_at:%Y-%m-%d}") for m in duly.memories.list(user_id="mira")]
    assert found == [("Wohnt in Köln, zahlt 5 €", True, "2024-02-01"), ("Mag Tee", False, "2023-08-17")]


@pytest.mark.parametrize(
    "text",
    [
        "17.08.2023",
        "8/17/2023",
        "2023/08/17",
        "17 August 2023",
        "Aug 17, 2023",
        "2023-08-17 00:00:00+00",
        "20230817",
        45155,
        1692230400,
    ],
)
def test_dates(text):
    assert f"{dates.read(text, None):%Y-%m-%d %H:%M}" == "2023-08-17 00:00"


@pytest.mark.parametrize("text", ["August 2023", "2023", "soon", "2023-08-17 10:00 XYZ"])
def test_what_is_no_date(text):
    with pytest.raises(ValueError, match=r"date|day"):
        dates.read(text, None)


def test_an_ambiguous_date_names_its_flag(load):
    rows = b"user,content,created_at\nmira,Likes tea,01/02/2024\n"
    assert "--date-order" in load(rows, suffix="csv").stderr
    assert load(rows, suffix="csv", options=["--date-order", "month-first"]).returncode == 0


def test_a_refusal_midway_says_how_many_rows_went_in(load):
    def answer(method, path, body, headers):
        return (400, {}) if "fact 290" in body["input"] else hashed(8)(method, path, body, headers)

    with stand_in(answer) as url:
        rows = [{"user_id": "mira", "content": f"fact {number}"} for number in range(300)]
        assert (
            "went in before that: 256"
            in load(rows, env={"DULY_EMBEDDER": "e", "DULY_EMBEDDER_URL": f"{url}/v1"}).stderr
        )


def test_a_list_in_an_evaluations_cell(tmp_path):
    with Duly(tmp_path / "duly.db") as duly:
        save(duly, "I live in Porto.")
    (tmp_path / "cases.csv").write_text(
        'Query\nquery,user_id,must_not\nWhere do I live?,mira,"[""Porto""]"\n', "utf-16"
    )
    assert "regressed: 1" in command("eval", "cases.csv", cwd=tmp_path, check=False).stdout


def test_an_evaluation_ignores_remarks_and_how_accents_are_typed_but_not_a_misspelt_condition(tmp_path):
    with Duly(tmp_path / "duly.db") as duly:
        save(duly, "I live in Z\u00fcrich.")
    (tmp_path / "cases.csv").write_text("query,user_id,must,remarks\nWhere?,mira,Zu\u0308rich,from Omar\n", "utf-8")
    assert "regressed: 0" in command("eval", "cases.csv", cwd=tmp_path).stdout
    (tmp_path / "cases.csv").write_text("query,user_id,must,mustnot\nWhere?,mira,live,Porto\n")
    assert "mustnot is not a known field" in command("eval", "cases.csv", cwd=tmp_path, check=False).stderr
