"""A forked call gives the serial results, and leaves no process behind."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from helpers.report import create_request

from analysis.driver.pipeline import run_analysis, run_parallel_trials
from analysis.report.explanations import PAGES
from service.cli.forked_call import start_forked_call

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning"),
]

T = "tensor<4xi32>"
FIXABLE_FUNCTION = f"""\
func.func @fixable(%x: i32, %i: index) -> ({T}, i32) {{
  %t = tensor.splat %x : {T}
  %new = tensor.insert %x into %t[%i] : {T}
  %e = tensor.extract %t[%i] : {T}
  return %new, %e : {T}, i32
}}
"""


@pytest.fixture(autouse=True)
def set_two_cores(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


def test_the_result_comes_from_another_process():
    with start_forked_call(lambda: (os.getpid(), "x" * 200_000)) as wait:
        process_id, text = wait()
    assert process_id != os.getpid() and len(text) == 200_000
    assert not psutil.pid_exists(process_id)


@pytest.mark.parametrize("function", [lambda: 1 // 0, object, lambda: os._exit(1)])
def test_a_failed_child_has_no_result(function):
    with start_forked_call(function) as wait:
        assert wait() is None


def test_one_core_starts_no_process(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    with start_forked_call(os.getpid) as wait:
        assert wait() is None


def test_the_child_ends_with_the_block():
    existing = set(psutil.Process().children())
    with pytest.raises(KeyError), start_forked_call(lambda: time.sleep(60)):
        [child] = set(psutil.Process().children()) - existing
        raise KeyError
    assert not child.is_running()


def test_the_child_ends_with_a_killed_parent():
    code = """
import os, time
from service.cli.forked_call import start_forked_call
os.process_cpu_count = lambda: 2
with start_forked_call(lambda: (print("started", flush=True), time.sleep(60))) as wait:
    wait()
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        parent.communicate(timeout=20)  # The output ends only when the child has exited.


@pytest.mark.parametrize("code", ["insert-slice", "pad", "destination-built-in-place"])
def test_forked_trials_give_the_same_report(code):
    request = create_request(PAGES[code].example + "\n" + FIXABLE_FUNCTION)
    with start_forked_call(lambda: run_parallel_trials(request)[0]) as wait:
        outcomes = wait()
    assert any(outcome["costs"] for outcome in outcomes.values())
    report = run_analysis(request, wait_for_outcomes=lambda: outcomes).report
    assert report == run_analysis(request).report
