"""Dispatches jobs to workers in FIFO order, and replaces a worker that dies or exceeds a limit.

`concurrent.futures.ProcessPoolExecutor` is not a substitute. It cannot stop one running job, which
the time and memory limits need, and one dead worker fails every pending job. Measured on Python
3.14 with two workers and 32 queued jobs, one worker's exit failed 31 of them. This pool fails only
that worker's own request; docs/performance.md has the load test that kills workers.

A worker that has no job may run the subjob of another worker's job. A subjob is only a shortcut: it
yields to jobs, and a job whose subjob fails or does not start does that work itself.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from service.server import logs, metrics
from service.server.pool.handle import WorkerHandle
from service.server.pool.protocol import RequestHeader, ResponseHeader
from service.server.problems import Problem, create_limit_problem
from service.server.settings import Settings

type Reply = tuple[ResponseHeader, deque[bytes]]

_POLL_INTERVAL_SECONDS = 0.025
# An abandoned job may run this long, since finishing a short job is cheaper than a restart.
_ABANDONED_SECONDS = 0.25
_START_ATTEMPTS = 3  # Per worker, before the service reports itself unhealthy.
_RETRY_START_SECONDS = 0.2
# A worker is replaced if, after garbage collection, its resident size has grown by this much.
_MAX_GROWTH_BYTES = 256 << 20
_RESTART_REASONS = ("died", "time-limit", "memory-limit", "abandoned", "grown")


class _Job(NamedTuple):
    header: RequestHeader
    body: deque[bytes]
    reply: asyncio.Future[Reply]  # Canceled when the client disconnects.
    queued_at: float
    has_subjob: bool = False


class WorkerPool:
    def __init__(self, settings: Settings) -> None:
        self.alive_count = 0
        self.busy_count = 0
        self._failed_starts = 0  # Consecutive failures.
        self._settings = settings
        self._queue: deque[_Job] = deque()
        self._subjobs: deque[_Job] = deque()  # Those that no worker has started.
        # One for each idle worker. The last has idled the least, and has the warmest CPU caches.
        self._wakeups: list[asyncio.Event] = []
        metrics.WORKERS.set_function(lambda: self.alive_count)
        metrics.BUSY_WORKERS.set_function(lambda: self.busy_count)
        metrics.QUEUE_DEPTH.set_function(lambda: self.queue_depth)
        for reason in _RESTART_REASONS:
            metrics.WORKER_RESTARTS.labels(reason)

    @property
    def queue_depth(self) -> int:
        return len(self._queue)

    @asynccontextmanager
    async def run_workers(self) -> AsyncIterator[None]:
        supervisors = [
            asyncio.create_task(self.supervise_worker()) for _ in range(self._settings.workers)
        ]
        try:
            while self.alive_count + self._failed_starts < len(supervisors) or not self.alive_count:
                await asyncio.sleep(_POLL_INTERVAL_SECONDS)
                self.check_health()
            yield
        finally:
            for supervisor in supervisors:
                supervisor.cancel()
            await asyncio.wait(supervisors)

    def check_health(self) -> None:
        if self._failed_starts >= _START_ATTEMPTS * self._settings.workers and not self.alive_count:
            raise Problem("no-workers", "no worker is alive, and a new one did not start")

    def check_queue_capacity(self) -> None:
        self.check_health()
        limit = self._settings.max_queue_jobs
        if self.queue_depth + self.busy_count >= self._settings.workers + limit:
            raise create_limit_problem("queue-full", "the queue", limit, "jobs", "max_queue_jobs")

    def submit(
        self, request_header: RequestHeader, body: deque[bytes], has_subjob: bool = False
    ) -> asyncio.Future[Reply]:
        """Queue a job and return the future of its reply.

        Canceling it dequeues or stops the job.
        """
        self.check_queue_capacity()
        job = _create_job(request_header, body, has_subjob)
        job.reply.add_done_callback(lambda _: self._remove_canceled_job(job))
        self._queue.append(job)
        self._wake_worker()
        return job.reply

    def _wake_worker(self) -> None:
        if self._wakeups:
            self._wakeups.pop().set()

    def _remove_canceled_job(self, job: _Job) -> None:
        if job.reply.cancelled():
            self._queue = deque(other for other in self._queue if other is not job)

    async def supervise_worker(self) -> None:
        while True:
            try:
                reason = await self.run_worker_until_exit()
            except Exception as error:
                logs.log_event("worker-did-not-start", "error", **logs.describe_exception(error))
                self._record_start_failure()
                await asyncio.sleep(_RETRY_START_SECONDS * min(self._failed_starts, 25))
            else:
                metrics.WORKER_RESTARTS.labels(reason).inc()

    def _record_start_failure(self) -> None:
        self._failed_starts += 1
        try:
            self.check_health()
        except Problem as problem:
            while self._queue:
                _fail_job(self._queue.popleft(), problem)

    async def run_worker_until_exit(self) -> str:
        """Start a worker and dispatch jobs to it until it exits. Return the reason for the exit."""
        worker = await WorkerHandle.spawn(self._settings.max_seconds)
        try:
            await worker.wait_until_ready()
            self.alive_count += 1
            self._failed_starts = 0
            dispatch_task = asyncio.create_task(self._dispatch_jobs(worker))
            try:
                status = await worker.process.wait()
            finally:
                self.alive_count -= 1
                dispatch_task.cancel()
        finally:
            await worker.close()
        reason = worker.stop_reason or "died"
        logs.log_event(
            "worker-replaced", "warning", reason=reason, pid=worker.process.pid, exit=status
        )
        return reason

    async def _dispatch_jobs(self, worker: WorkerHandle) -> None:
        max_resident_bytes = worker.get_resident_bytes() + _MAX_GROWTH_BYTES
        try:
            with suppress(EOFError, ConnectionError):
                while not worker.stop_reason:
                    await self._run_job(worker, await self._wait_for_job())
                    await worker.wait_until_ready()
                    if worker.get_resident_bytes() > max_resident_bytes:
                        worker.stop("grown")
        finally:
            worker.stop()

    async def _wait_for_job(self) -> _Job:
        while not (self._queue or self._subjobs):
            wakeup = asyncio.Event()
            self._wakeups.append(wakeup)
            try:
                await wakeup.wait()
            except asyncio.CancelledError:  # The worker has died.
                if wakeup.is_set():
                    self._wake_worker()
                else:
                    self._wakeups.remove(wakeup)
                raise
        return (self._queue or self._subjobs).popleft()

    async def _run_job(self, worker: WorkerHandle, job: _Job) -> None:
        started = time.monotonic()
        subjob = self._offer_subjob(job)
        busy_increment = 0 if job.header.is_subjob else 1
        self.busy_count += busy_increment
        watchdog_task = asyncio.create_task(self._enforce_job_limits(worker, job, started))
        try:
            response_header, chunks = await worker.send_request(
                job.header, job.body, partial(self._wait_for_subjob, subjob)
            )
            response_header.seconds["queue"] = started - job.queued_at
            if not job.reply.done():
                job.reply.set_result((response_header, chunks))
        finally:
            self.busy_count -= busy_increment
            watchdog_task.cancel()
            self._withdraw_subjob(subjob)
            if subjob is not None and worker.stop_reason:
                subjob.reply.cancel()
            if job.header.is_subjob:
                job.reply.cancel()  # This has no effect if it has a result.
            elif not job.reply.done():
                _fail_job(job, self._create_failure_problem(worker))

    def _offer_subjob(self, job: _Job) -> _Job | None:
        """Queue and return the subjob of `job`, unless other jobs need the workers."""
        if not job.has_subjob or self._queue or self.busy_count + 1 >= self.alive_count:
            return None
        subjob = _create_job(job.header._replace(is_subjob=True), job.body.copy())
        self._subjobs.append(subjob)
        self._wake_worker()
        return subjob

    def _withdraw_subjob(self, subjob: _Job | None) -> None:
        if subjob is not None and subjob in self._subjobs:
            self._subjobs.remove(subjob)
            subjob.reply.cancel()

    async def _wait_for_subjob(self, subjob: _Job | None) -> bytes:
        """Return the result of `subjob`, which is empty if it has not started or has failed."""
        self._withdraw_subjob(subjob)
        if subjob is None:
            return b""
        await asyncio.wait([subjob.reply])
        if subjob.reply.cancelled():
            return b""
        response_header, chunks = subjob.reply.result()
        return b"" if response_header.problem else b"".join(chunks)

    async def _enforce_job_limits(self, worker: WorkerHandle, job: _Job, started: float) -> None:
        while not worker.stop_reason:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            elapsed = time.monotonic() - started
            if elapsed > self._settings.max_seconds:
                worker.stop("time-limit")
            elif self._is_abandoned(job) and job.header.is_subjob and job.header.runs_in_fork:
                worker.preempt_subjob()
            elif self._is_abandoned(job) and elapsed > _ABANDONED_SECONDS:
                worker.stop("abandoned")
            elif worker.get_resident_bytes() > self._settings.max_memory_bytes:
                worker.stop("memory-limit")

    def _is_abandoned(self, job: _Job) -> bool:
        """Return whether the client of `job` is gone, or `job` is a subjob that delays a job."""
        return job.reply.cancelled() or (job.header.is_subjob and bool(self._queue))

    def _create_failure_problem(self, worker: WorkerHandle) -> Problem:
        reason, settings = worker.stop_reason, self._settings
        if reason == "time-limit":
            return create_limit_problem(
                reason, "the job", settings.max_seconds, "seconds", "max_seconds"
            )
        if reason == "memory-limit":
            limit = settings.max_memory_bytes
            return create_limit_problem(
                reason, "the job's memory", limit, "bytes", "max_memory_bytes"
            )
        return Problem("worker-lost", "the worker died before it responded; try again")


def _create_job(header: RequestHeader, body: deque[bytes], has_subjob: bool = False) -> _Job:
    reply = asyncio.get_running_loop().create_future()
    return _Job(header, body, reply, time.monotonic(), has_subjob)


def _fail_job(job: _Job, problem: Problem) -> None:
    if not job.reply.done():
        job.reply.set_exception(problem)
