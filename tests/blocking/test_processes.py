"""Forks, Ctrl-C and exits, each in a real program of programs.py."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.processes import ROOT


@contextmanager
def program(name, url, namespace):
    # Python 3.12 warns of any fork by a process that has threads.
    warnings = ["-W", "error", "-W", "ignore:This process:DeprecationWarning"]
    command = [sys.executable, *warnings, "-m", "tests.blocking.programs", name, url, namespace]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    output, errors = process.communicate(timeout=100)
    assert (process.returncode, errors) == (0, "")
    return output.strip()


@pytest.fixture
def run(url, namespace):
    def run(name, url=url):
        with program(name, url, namespace) as process:
            return output_of(process)

    return run


@pytest.fixture
def url(request, server, tmp_path):
    kind = getattr(request, "param", "redis")
    if kind == "tls":
        return request.getfixturevalue("tls_server")[1]
    return f"embedded://{tmp_path}" if kind == "embedded" else server.url


def test_one_made_at_import_serves_every_child(run, worker):
    assert run("preloaded") == ""


@pytest.mark.parametrize("url", ["tls", "embedded"], indirect=True)
def test_handles_cross_a_fork_and_the_parents_sockets_and_streams_go_on(run, worker):
    """Anything that a child sent on its parent's TLS session would end that session."""
    assert "made before a fork" in run("handles")


def test_a_fork_while_other_threads_are_calling_mixes_up_no_answers(run, worker):
    assert run("mid_call") == ""


def test_a_fork_waits_until_the_relays_thread_holds_no_lock(run, worker):
    assert run("while_a_lock_is_held") == ""


@pytest.mark.parametrize("url", ["embedded"], indirect=True)
def test_a_fork_while_the_embedded_server_starts_shares_that_server(run):
    assert run("while_the_server_starts") == "from the child"


def test_ctrl_c_ends_a_wait_and_the_relay_goes_on(url, namespace, relay):
    with program("interrupted", url, namespace) as process:
        relay.once("action.invoked", 60, after="oldest")
        process.send_signal(signal.SIGINT)

        assert output_of(process) == "Total(value=2)"


def test_a_program_that_never_closes_it_exits_in_silence_and_can_use_it_to_the_end(run, worker):
    assert run("never_closed") == "Total(value=4)"


def test_a_thread_can_connect_after_the_main_one_has_ended(run, url, worker):
    assert run("outlived", url.replace("127.0.0.1", "localhost")) == "Total(value=6)"
