"""Requests are isolated from each other. A suspended worker simulates a long job."""

import http.client
import signal
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from helpers.sample_programs import (
    UPDATE,
    assert_problem,
    generate_nested_program,
    generate_repeated_string_program,
    generate_weights_program,
)
from helpers.server import start_service, wait_until
from scripts.load_test import run_load

PATH = "/v1/bufferize"


@pytest.fixture(scope="module")
def small_server():
    limits = {"max_body_bytes": "1MiB", "max_queue_bytes": "1MiB", "max_queue_jobs": 1}
    with start_service(max_ops=5000, max_nesting=8, max_stall_seconds=2, **limits) as running:
        yield running


@pytest.fixture
def server(small_server):
    """Return `small_server` once it has a live worker and is idle."""
    assert small_server.post(PATH, UPDATE).status == 200
    wait_until(lambda: small_server.get_metric("oneshot_queue_bytes") == 0)
    return small_server


@pytest.fixture
def background():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def suspend_worker(server):
    (worker,) = server.get_workers()
    worker.suspend()
    return worker


def wait_for(server, **state):
    wait_until(lambda: state.items() <= server.get_health().items())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def get_restart_count(server, reason):
    return server.get_metric(f'oneshot_worker_restarts_total{{reason="{reason}"}}')


def start_request(server, body, length=None):
    connection = http.client.HTTPConnection(*server.address, timeout=60)
    connection.request("POST", PATH, body, {"Content-Length": str(length or len(body))})
    return connection


def test_a_worker_that_dies_fails_only_its_own_request(server, background):
    before, worker = get_restart_count(server, "died"), suspend_worker(server)
    affected = background(server.post, PATH, UPDATE)
    wait_for(server, busy_workers=1)
    waiting = background(server.post, PATH, UPDATE)
    wait_for(server, queue_depth=1)
    worker.kill()
    assert_problem(affected.result(), 503, "worker-lost")
    assert waiting.result().status == 200
    assert get_restart_count(server, "died") == before + 1


def test_idle_workers_that_die_receive_no_job():
    with start_service(workers=2) as running:
        for worker in running.get_workers():
            worker.kill()
        wait_until(lambda: get_restart_count(running, "died") == 2)
        wait_for(running, workers=2)
        for worker in running.get_workers():
            worker.suspend()
        with (
            closing(start_request(running, UPDATE)) as first,
            closing(start_request(running, UPDATE)) as second,
        ):
            wait_for(running, busy_workers=2)
            for worker in running.get_workers():
                worker.resume()
            assert [first.getresponse().status, second.getresponse().status] == [200, 200]


def test_a_worker_that_dies_halfway_through_its_response(server, background):
    worker, parent = suspend_worker(server), psutil.Process(server.process.pid)
    affected = background(server.post, PATH, generate_repeated_string_program(20_000, 1000))
    wait_for(server, busy_workers=1)
    parent.suspend()  # Without a reader, the worker blocks mid-response.
    written = worker.io_counters().write_count
    worker.resume()
    wait_until(lambda: worker.io_counters().write_count > written + 1)
    worker.kill()
    parent.resume()
    assert_problem(affected.result(), 503, "worker-lost")
    assert server.post(PATH, UPDATE).status == 200


def test_a_job_whose_client_disconnected_is_stopped(server):
    worker = suspend_worker(server)
    running = start_request(server, UPDATE)
    wait_for(server, busy_workers=1)
    waiting = start_request(server, UPDATE)
    wait_for(server, queue_depth=1)
    waiting.close()
    wait_for(server, queue_depth=0, busy_workers=1)
    running.close()
    wait_until(lambda: get_restart_count(server, "abandoned") == 1)
    assert not worker.is_running()


def test_the_queue_is_bounded_in_jobs(server, background):
    worker = suspend_worker(server)
    accepted = [background(server.post, PATH, UPDATE) for _ in range(2)]
    wait_for(server, busy_workers=1, queue_depth=1)
    refused = server.post(PATH, UPDATE)
    worker.resume()
    assert "ONESHOT_MAX_QUEUE_JOBS" in assert_problem(refused, 503, "queue-full")["detail"]
    assert refused.headers["Retry-After"] == "1"
    assert [item.result().status for item in accepted] == [200, 200]


def test_the_queue_is_bounded_in_bytes(server, background):
    worker = suspend_worker(server)
    accepted = background(server.post, PATH, generate_weights_program(300_000))
    wait_for(server, busy_workers=1)
    refused = server.post(PATH, generate_weights_program(300_000))
    worker.resume()
    assert "ONESHOT_MAX_QUEUE_BYTES" in assert_problem(refused, 503, "queue-full")["detail"]
    assert accepted.result().status == 200


def test_a_stalled_upload_holds_no_worker_and_is_dropped(server):
    stalled = start_request(server, "func", length=1000)
    assert server.post(PATH, UPDATE).status == 200
    assert stalled.getresponse().status == 408


def test_a_large_body_is_refused_before_it_is_sent(server):
    response = start_request(server, "", length=1 << 40).getresponse()
    assert response.status == 413
    assert b"1048576 bytes; ONESHOT_MAX_BODY_BYTES" in response.read()


def test_a_chunked_body_is_refused_before_it_ends(server):
    with socket.create_connection(server.address) as connection:
        connection.sendall(b"POST /v1/bufferize HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Transfer-Encoding: chunked\r\n\r\n")
        connection.sendall((b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 17)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_client_that_sends_all_before_it_reads_sees_the_error(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        direct.open(server.url + PATH, b" " * (32 << 20))


def test_limits_on_the_program_name_their_setting(server):
    for program, setting in (
        (generate_repeated_string_program(1, 5001), "MAX_OPS"),
        (generate_nested_program(9), "MAX_NESTING"),
    ):
        assert setting in assert_problem(server.post(PATH, program), 422, "invalid-ir")["detail"]


def test_the_time_limit_stops_a_job():
    with start_service(max_seconds=0.5) as server:
        suspend_worker(server)
        document = assert_problem(server.post(PATH, UPDATE), 422, "time-limit")
        assert "0.5 seconds; ONESHOT_MAX_SECONDS" in document["detail"]
        wait_until(
            lambda: get_restart_count(server, "time-limit") == server.get_health()["workers"] == 1
        )


def test_the_memory_limit_stops_a_job():
    with start_service(max_memory_bytes="120MiB") as server:
        document = assert_problem(
            server.post(PATH, generate_repeated_string_program(1, 1_000_000)), 422, "memory-limit"
        )
        assert "ONESHOT_MAX_MEMORY_BYTES" in document["detail"]
        assert server.post(PATH, UPDATE).status == 200
        assert get_restart_count(server, "memory-limit") == 1


def test_a_large_job_leaves_its_worker_as_it_was():
    with start_service() as server:
        (worker,) = server.get_workers()
        before = worker.memory_info().rss
        for size in (20 << 20, 1 << 20):
            answer = server.post(PATH, generate_weights_program(size)).json()
            assert "A1B2" * (size // 2) in answer["ir"]
        assert server.post(PATH, UPDATE).status == 200
        assert server.get_workers() == [worker]
        assert worker.memory_info().rss - before < 12 << 20


@pytest.mark.parametrize("victim", ["worker", "fork"])
def test_a_large_job_ends_with_either_of_its_processes(victim, background):
    with start_service() as server:
        (worker,) = server.get_workers()
        affected = background(server.post, PATH, generate_repeated_string_program(1, 1_000_000))
        (fork,) = wait_until(worker.children)
        {"worker": worker, "fork": fork}[victim].kill()
        assert_problem(affected.result(), 503, "worker-lost")
        assert server.post(PATH, UPDATE).status == 200
        wait_until(lambda: not is_alive(fork) and not is_alive(worker))


def suspend_fork(server):
    (worker,) = server.get_workers()
    (fork,) = wait_until(worker.children)
    fork.suspend()
    return fork


def test_the_time_limit_ends_the_fork_of_a_large_job(background):
    with start_service(max_seconds=1) as server:
        late = background(server.post, PATH, generate_repeated_string_program(1, 1_000_000))
        fork = suspend_fork(server)
        assert_problem(late.result(), 422, "time-limit")
        wait_until(lambda: not is_alive(fork))


def test_types_do_not_accumulate_in_a_worker(server):
    def send(number):
        text = f'"my.op"() {{a = tensor<1xf32, "{number}{"x" * 500_000}">}} : () -> ()'
        assert server.post(PATH, text).status == 200

    (worker,) = server.get_workers()
    send(0)
    before = worker.memory_info().rss
    for number in range(1, 40):
        send(number)
    assert worker.memory_info().rss - before < 12 << 20


def test_sigterm_finishes_the_jobs_in_flight_and_leaves_no_process(background):
    with start_service() as server:
        worker = suspend_worker(server)
        jobs = [background(server.post, PATH, UPDATE) for _ in range(2)]
        wait_for(server, busy_workers=1, queue_depth=1)
        parent = psutil.Process(server.process.pid)
        parent.send_signal(signal.SIGTERM)
        wait_until(lambda: all(c.status != psutil.CONN_LISTEN for c in parent.net_connections()))
        worker.resume()
        assert [job.result().status for job in jobs] == [200, 200]
        assert server.process.wait(60) == 0
        assert not worker.is_running()


def test_a_token_guards_the_api_and_cors_is_by_origin():
    with start_service(token="s3cret", cors_origins="https://a.example") as server:
        for wrong in ("", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer s3crét"):
            response = server.post(PATH, UPDATE, headers={"Authorization": wrong})
            assert_problem(response, 401, "unauthorized")
            assert response.headers["WWW-Authenticate"] == "Bearer"
        statuses = [server.get(path).status for path in ("/metrics", "/v1/ops", "/healthz")]
        assert statuses == [401, 401, 200]
        operation = server.get("/openapi.json").json()["paths"][PATH]["post"]
        assert operation["security"] == [{"token": []}]
        for origin, allowed in (("https://a.example", True), ("https://b.example", False)):
            headers = {"Authorization": "bearer s3cret", "Origin": origin}
            response = server.post(PATH, UPDATE, headers=headers)
            assert response.status == 200
            assert ("Access-Control-Allow-Origin" in response.headers) is allowed
        assert "s3cret" not in server.log_path.read_text()
        assert "ONESHOT_TOKEN" not in server.get_workers()[0].environ()


def test_under_load_each_request_gets_its_own_response():
    figures = run_load(requests=200, clients=8, workers=2, kill_every=90)
    assert figures.wrong == []
    assert figures.kills == 2
    assert figures.outcomes["worker-lost"] <= figures.kills
    assert figures.outcomes.keys() >= {"ok", "invalid-ir", "invalid-options", "body-too-large"}
