"""An idle worker does a part of `/v1/analyze`, and the response never depends on that."""

import asyncio
import marshal
from collections import deque
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from helpers.sample_programs import UPDATE, assert_problem
from helpers.server import start_service, wait_until

from service.server.pool import pool as pool_module
from service.server.pool.handle import WorkerHandle
from service.server.pool.protocol import RequestHeader, ResponseHeader
from service.server.settings import Settings

PATH = "/v1/analyze"
PROGRAM = UPDATE + f"// {'.' * 97}\n" * 1000


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_two_workers_give_the_response_of_one():
    with start_service(workers=1) as server:
        expected = server.post(PATH, PROGRAM).json()
    assert any(fix["options"] for fix in expected["report"]["findings"][0]["fixes"])
    with start_service(workers=2) as server:
        wait_until(lambda: server.get_health()["workers"] == 2)
        read_bytes = {worker: worker.io_counters().read_chars for worker in server.get_workers()}
        assert server.post(PATH, PROGRAM).json() == expected
        for worker, before in read_bytes.items():
            assert worker.io_counters().read_chars > before + len(PROGRAM)
        assert_problem(server.post(PATH, PROGRAM + "}"), 422, "invalid-ir")
        assert server.post(PATH, PROGRAM).json() == expected


@pytest.mark.anyio
async def test_a_worker_survives_the_preemption_of_a_subjob():
    body = (PROGRAM * 11).replace(UPDATE, "", 10).encode()
    header = RequestHeader("analyze", "", "", False, False, len(body), is_subjob=True)

    class PreemptingBody(deque):
        def popleft(self):
            worker.preempt_subjob()  # The fork exists, and has not read its body.
            return super().popleft()

    worker = await WorkerHandle.spawn(60)
    try:
        await worker.wait_until_ready()
        _, chunks = await worker.send_request(header, PreemptingBody([body]), None)
        assert not chunks
        await worker.wait_until_ready()
        worker.preempt_subjob()  # There is no fork.
        _, chunks = await worker.send_request(header, deque([body]), None)
        assert any(outcome["costs"] for outcome in marshal.loads(b"".join(chunks)).values())
    finally:
        await worker.close()


class FakeWorker:
    """Puts each request in `requests`, where the test completes it."""

    def __init__(self, requests):
        self._requests = requests
        self._stopped = asyncio.Event()
        self.stop_reason = ""
        self.process = SimpleNamespace(wait=self._stopped.wait, pid=0)

    async def send_request(self, header, _, wait_for_subjob):
        reply = self._reply = asyncio.get_running_loop().create_future()
        self._requests.put_nowait(
            SimpleNamespace(header=header, reply=reply, wait=wait_for_subjob, worker=self)
        )
        return await reply

    def stop(self, reason=""):
        self.stop_reason = self.stop_reason or reason
        self._stopped.set()

    def preempt_subjob(self):
        if not self._reply.done():
            self._reply.set_result((ResponseHeader(200, "", {}), []))

    async def wait_until_ready(self):
        pass

    async def close(self):
        pass

    def get_resident_bytes(self):
        return 0


@asynccontextmanager
async def start_job_and_subjob(monkeypatch, body_bytes=0):
    """Yield a pool of two fake workers, which run `job` and `subjob`."""
    requests = asyncio.Queue()

    async def spawn(_):
        return FakeWorker(requests)

    monkeypatch.setattr(pool_module.WorkerHandle, "spawn", spawn)
    pool = pool_module.WorkerPool(Settings(workers=2))
    async with asyncio.timeout(60), pool.run_workers():
        reply = submit_job(pool, body_bytes)
        job, subjob = await requests.get(), await requests.get()
        assert (job.header.is_subjob, subjob.header.is_subjob, pool.busy_count) == (False, True, 1)
        yield SimpleNamespace(pool=pool, requests=requests, reply=reply, job=job, subjob=subjob)
        reply.cancel()


def submit_job(pool, body_bytes=0):
    header = RequestHeader("analyze", "", "", False, False, body_bytes)
    return pool.submit(header, deque(), has_subjob=True)


@pytest.mark.anyio
@pytest.mark.parametrize(("problem", "expected"), [("", b"ab"), ("memory-limit", b"")])
async def test_a_job_receives_only_a_successful_result(monkeypatch, problem, expected):
    async with start_job_and_subjob(monkeypatch) as state:
        state.subjob.reply.set_result((ResponseHeader(200, "", {}, problem), [b"a", b"b"]))
        assert await state.job.wait() == expected


@pytest.mark.anyio
async def test_a_job_survives_the_death_of_its_subjob(monkeypatch):
    async with start_job_and_subjob(monkeypatch) as state:
        state.subjob.worker.stop()
        assert await state.job.wait() == b""
        assert not state.reply.done()


@pytest.mark.anyio
async def test_a_subjob_yields_to_a_job(monkeypatch):
    async with start_job_and_subjob(monkeypatch) as state:
        reply = submit_job(state.pool)
        assert await state.job.wait() == b""
        assert state.subjob.worker.stop_reason == "abandoned"
        second_job = await state.requests.get()
        assert not second_job.header.is_subjob
        assert await second_job.wait() == b""  # Both workers are busy, so it has no subjob.
        reply.cancel()


@pytest.mark.anyio
async def test_a_large_subjob_yields_without_a_restart_of_its_worker(monkeypatch):
    async with start_job_and_subjob(monkeypatch, body_bytes=2_000_000) as state:
        reply = submit_job(state.pool)
        assert await state.job.wait() == b""
        second_job = await state.requests.get()
        assert second_job.worker is state.subjob.worker
        assert not second_job.worker.stop_reason
        reply.cancel()


@pytest.mark.anyio
async def test_a_subjob_ends_with_its_abandoned_job(monkeypatch):
    async with start_job_and_subjob(monkeypatch) as state:
        state.reply.cancel()
        await state.subjob.worker.process.wait()
        assert state.subjob.worker.stop_reason == "abandoned"
