"""The server's handle on one worker process."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

import orjson
import psutil

from service.server.pool.protocol import (
    LENGTH_PREFIX,
    PREEMPTION_SIGNAL,
    RequestHeader,
    ResponseHeader,
    encode_frame,
)

# The worker uses the server's `sys.path`; `-P` excludes the current directory.
_BOOTSTRAP_CODE = (
    "import sys; sys.path[:] = sys.argv[3:]; from service.server.pool.worker import main; "
    "main(int(sys.argv[1]), float(sys.argv[2]))"
)
_BUFFER_BYTES = 1 << 20
_REAP_INTERVAL_SECONDS = 0.005
_MALLOC_TUNABLES = ":".join(
    f"glibc.malloc.{name}={value}"
    for name, value in {
        # Retain up to 64 MiB of freed memory, so that the next job avoids page faults.
        "mmap_threshold": 32 << 20,
        "trim_threshold": 64 << 20,
        # Grow the heap in huge pages: page faults otherwise dominate reading large constants.
        "hugetlb": 1,
        "top_pad": 16 << 20,
    }.items()
)


class WorkerHandle:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.process = process
        self.stop_reason = ""  # Empty unless the server stopped the worker.
        self._reader = reader
        self._writer = writer
        self._job_pid = process.pid  # The PID of the worker's fork, while it has one.
        self._job_process: psutil.Process | None = None  # Creating one reads from /proc.

    @classmethod
    async def spawn(cls, max_seconds: float) -> Self:
        server_socket, worker_socket = socket.socketpair()
        for endpoint in (server_socket, worker_socket):
            endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        environment = {k: v for k, v in os.environ.items() if k.upper() != "ONESHOT_TOKEN"}
        environment.setdefault("GLIBC_TUNABLES", _MALLOC_TUNABLES)
        with worker_socket:
            process = await asyncio.create_subprocess_exec(
                *(
                    sys.executable,
                    "-P",
                    "-c",
                    _BOOTSTRAP_CODE,
                    str(worker_socket.fileno()),
                    str(max_seconds),
                ),
                *sys.path,
                stdin=subprocess.DEVNULL,
                pass_fds=[worker_socket.fileno()],
                env=environment,
                start_new_session=True,  # Shield running jobs from Ctrl-C.
            )
        return cls(
            process, *await asyncio.open_unix_connection(sock=server_socket, limit=_BUFFER_BYTES)
        )

    async def wait_until_ready(self) -> None:
        await self._read_frame()
        self._job_pid = self.process.pid

    async def send_request(
        self,
        request_header: RequestHeader,
        body: deque[bytes],
        wait_for_subjob: Callable[[], Awaitable[bytes]],
    ) -> tuple[ResponseHeader, deque[bytes]]:
        """Send `request_header` and `body`, which is consumed, and return the response.

        Raise `EOFError` or `ConnectionError` if the worker dies.
        """
        frame = encode_frame(request_header)
        if request_header.runs_in_fork:
            self._send(frame)
            self._job_pid = int(await self._read_frame())
        else:  # One write wakes the worker once.
            self._send(b"".join([frame, *body]))
            body.clear()
        while body:
            self._send(body.popleft())
            await self._writer.drain()
        while not (frame := await self._read_frame()):
            result = await wait_for_subjob()
            self._send(LENGTH_PREFIX.pack(len(result)) + result)
        response_header = ResponseHeader(*orjson.loads(frame))
        chunks: deque[bytes] = deque()
        while chunk := await self._read_frame():
            chunks.append(chunk)
        return response_header, chunks

    def _send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)

    async def _read_frame(self) -> bytes:
        (length,) = LENGTH_PREFIX.unpack(await self._reader.readexactly(LENGTH_PREFIX.size))
        return await self._reader.readexactly(length)

    def _get_job_process(self) -> psutil.Process:
        if self._job_process is None or self._job_process.pid != self._job_pid:
            self._job_process = psutil.Process(self._job_pid)
        return self._job_process

    def get_resident_bytes(self) -> int:
        try:
            return int(self._get_job_process().memory_info().rss)
        except psutil.NoSuchProcess:
            return 0

    def preempt_subjob(self) -> None:
        """End the fork that runs the current subjob, if it has started. The worker survives."""
        if self._job_pid != self.process.pid:
            with suppress(psutil.NoSuchProcess):
                self._get_job_process().send_signal(PREEMPTION_SIGNAL)

    def stop(self, reason: str = "") -> None:
        self.stop_reason = self.stop_reason or reason
        with suppress(ProcessLookupError, PermissionError):  # macOS: EPERM for a group of zombies.
            os.killpg(self.process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self.stop()
        self._writer.transport.abort()
        await self.process.wait()
        await self._reap_orphans()

    async def _reap_orphans(self) -> None:
        """As PID 1, the server becomes the parent of a killed worker's fork, and must reap it."""
        with suppress(ChildProcessError):
            while True:
                if os.waitpid(-self.process.pid, os.WNOHANG)[0] == 0:
                    await asyncio.sleep(_REAP_INTERVAL_SECONDS)
