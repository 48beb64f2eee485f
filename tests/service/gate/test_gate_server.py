"""`POST /v1/check`, and `oneshot check --server`."""

import socket
from functools import partial

import pytest
from helpers.gate import BROKEN, CLEAN, DYNAMIC, FIXTURES, MISCOMPILED, UNKNOWN, UPDATE
from helpers.server import start_service

from service import __version__
from service.client import Client
from service.server.schemas.check import CheckResponse

TOKEN = "open-sesame"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def server():
    with start_service(token=TOKEN) as running:
        yield running


@pytest.mark.parametrize(
    ("program", "budget", "expected"),
    [
        (UPDATE, {}, []),
        (UPDATE, {"max_copies": 1, "max_copy_bytes": 4096, "max_peak_bytes": 8192}, []),
        (UPDATE, {"max_copies": 0}, [("max-copies", True)]),
        (
            UPDATE,
            {"functions": [{"function": "*", "max_peak_bytes": 1}]},
            [("max-peak-bytes", True)],
        ),
        (DYNAMIC, {"max_copy_bytes": 1}, [("open-budget", False)]),
    ],
    ids=lambda _: "",
)
def test_the_endpoint(server, program, budget, expected):
    response = server.post("/v1/check", json={"ir": program, "budget": budget}, headers=HEADERS)
    answer = CheckResponse.model_validate(response.json())
    assert [(item["code"], item["checked"]) for item in answer.violations] == expected
    assert answer.passed == (not expected)
    assert response.json()["report"]["summary"]["copies"] == 1


def test_bare_ir_has_its_limits_in_the_query(server):
    def post(query):
        return server.post(f"/v1/check?{query}", UPDATE, headers=HEADERS)

    assert post("max-copies=0").json()["passed"] is False
    assert post("max_copy_bytes=4KiB").json()["passed"] is True
    assert post("max_copies=-1").status == 422


@pytest.mark.parametrize(("limit", "expected"), [(1024, []), (1023, [("max-moved-bytes", 1024)])])
def test_max_moved_bytes_counts_a_transposition(server, limit, expected):
    type = "memref<16x16xf32>"
    program = f"""func.func @f(%a: {type}, %b: {type}) {{
      linalg.transpose ins(%a : {type}) outs(%b : {type}) permutation = [1, 0]
      return
    }}"""
    budget = {"max_moved_bytes": limit, "max_copy_bytes": 0}
    for response in (
        server.post("/v1/check", json={"ir": program, "budget": budget}, headers=HEADERS),
        server.post(f"/v1/check?max-moved-bytes={limit}", program, headers=HEADERS),
    ):
        answer = CheckResponse.model_validate(response.json())
        assert [(item["code"], item["actual"]) for item in answer.violations] == expected
        assert answer.passed == (not expected)


def test_bare_ir_has_its_ignored_warnings_in_the_query(server):
    def post(*codes):
        query = "&".join(f"ignore-warning={code}" for code in codes)
        return server.post(f"/v1/check?{query}", MISCOMPILED, headers=HEADERS)

    assert post("zero-stride").json()["passed"] is False
    assert post("global-load-outlives-store", "zero-stride").json()["passed"] is True
    assert post("zero-strides").status == 422


@pytest.mark.parametrize(
    "fields",
    [
        {"budget": {"max_copy": 0}},
        {"budget": {"ignore_warning": ["zero-strides"]}},
        {"budget": {"max_copies": -1}},
        {"budget": {"max_copies": False}},
        {"options": {"max_copies": [0]}},
    ],
)
def test_a_bad_budget_is_refused(server, fields):
    assert server.post("/v1/check", json={"ir": UPDATE, **fields}, headers=HEADERS).status == 422


@pytest.mark.parametrize(
    "flags",
    [
        "--max-copy-bytes=100 --format=text",
        "--allow-unknown-ops --read-only=1 --copy-before-write",
        "--baseline=base.json --verify",
        "--ignore-warning=global-load-outlives-store",
    ],
)
def test_a_server_gives_the_same_results(gate, server, monkeypatch, flags):
    monkeypatch.setenv("ONESHOT_TOKEN", TOKEN)
    unmeasured = "func.func @f(%a: memref<4xf32>) {\nmy.copy %a, %a\nreturn\n}"
    programs = [BROKEN, CLEAN, DYNAMIC, MISCOMPILED, UNKNOWN, UPDATE, unmeasured]
    files = {f"{n}.mlir": text for n, text in enumerate(programs)}
    gate("3.mlir", "--baseline=base.json", "--update-baseline", files=files)
    assert gate(".", *flags.split(), "--server", server.url) == gate(".", *flags.split())


def test_a_rejected_request_is_not_a_pass(gate, server, monkeypatch):
    monkeypatch.setenv("ONESHOT_TOKEN", "wrong")
    completed = gate("p.mlir", "--server", server.url, files={"p.mlir": CLEAN})
    assert (completed.status, completed.codes) == (2, {"p.mlir": ["no-answer"]})


def test_a_server_that_is_down_is_not_a_pass(gate, monkeypatch):
    monkeypatch.setattr("service.gate.server_checker.Client", partial(Client, retries=0))
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        completed = gate(".", "-j1", "--server", url, files={"a.mlir": CLEAN, "b.mlir": CLEAN})
    assert (completed.status, completed.codes) == (
        2,
        {"a.mlir": ["no-answer"], "b.mlir": ["no-answer"]},
    )


def test_another_version_is_not_a_pass(gate, server, monkeypatch):
    monkeypatch.setenv("ONESHOT_TOKEN", TOKEN)
    monkeypatch.setattr("service.gate.server_checker.__version__", "9.8.7")
    completed = gate(".", "--server", server.url, files={"a.mlir": CLEAN, "b.mlir": BROKEN})
    assert (completed.status, set(map(tuple, completed.codes.values()))) == (
        2,
        {("version-mismatch",)},
    )
    assert f"runs oneshot {__version__}, but this is oneshot 9.8.7" in completed.out
    monkeypatch.setattr(Client, "get_version", lambda _: None)  # As if `/healthz` were not routed.
    assert gate("a.mlir", "--server", server.url).codes == {"a.mlir": ["version-mismatch"]}


def test_a_version_1_baseline_is_compared_with_a_server(gate, server, monkeypatch):
    monkeypatch.setenv("ONESHOT_TOKEN", TOKEN)
    files = {"base.json": (FIXTURES / "baseline-v1.json").read_text(), "dynamic.mlir": DYNAMIC}
    words = ["dynamic.mlir", "--baseline=base.json", "--server", server.url]
    assert gate(*words, files=files).status == 0
    assert gate(*words, files={"dynamic.mlir": DYNAMIC.replace("f32", "f64")}).status == 1
