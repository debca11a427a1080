"""Sharing it between threads, opening it and closing it."""

import gc
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from unittest.mock import patch

import pytest

from relay_actors import Action, BlockingRelay, Settings, Unavailable
from tests.blocking.app import Total, double
from tests.support.servers import RedisServer, wait_until


def threads_of(namespace):
    return [each for each in threading.enumerate() if each.name == f"relay-actors {namespace}"]


def connections_of(server, namespace):
    return server.ask("CLIENT", "LIST").count(f"name=relay-actors:{namespace}:")


def test_threads_that_start_together_share_one_connection_and_get_their_own_answers(url, namespace, worker):
    relay, together = BlockingRelay(url, namespace=namespace), threading.Barrier(16)

    def calls(first):
        together.wait(60)
        return [relay.call(double, number).value for number in range(first, first + 10)]

    assert threads_of(namespace) == []
    with ThreadPoolExecutor(16) as pool:
        answers = [answer for each in pool.map(calls, range(0, 160, 10)) for answer in each]

    assert answers == list(range(0, 320, 2))
    assert len(threads_of(namespace)) == 1
    relay.close()


def test_it_finds_its_namespace_where_the_commands_do(url, namespace, worker, monkeypatch):
    monkeypatch.setenv("RELAY_NAMESPACE", namespace)

    with BlockingRelay(url) as relay:
        assert relay.namespace == namespace
        assert relay.call(double, 2) == Total(4)


async def test_it_works_where_a_loop_is_running(relay):
    assert relay.call(double, 2) == Total(4)


def test_the_callers_context_variables_reach_the_operation(relay):
    tenant = ContextVar("tenant")
    tenant.set(2)
    for number in (1, 2):
        relay.call(double, number)

    assert relay.once(double.completed().where(lambda event: event.input == tenant.get()), 60, "oldest").input == 2


def test_closing_ends_the_waits_of_other_threads_and_leaves_nothing(server, namespace):
    with ThreadPoolExecutor() as pool, BlockingRelay(server.url, namespace=namespace) as relay:
        subscription = relay.add_listener("agent.*", print)
        waiting = pool.submit(relay.call, Action("unserved"))
        relay.once("action.invoked", 60, after="oldest")

    assert isinstance(waiting.exception(), Unavailable)
    assert threads_of(namespace) == []
    wait_until(lambda: not connections_of(server, namespace), "the connections to close")
    subscription.close()
    assert not relay.healthy
    with pytest.raises(RuntimeError, match="is closed"):
        relay.cursor()
    with relay:
        assert relay.healthy


def test_one_that_is_dropped_closes_once_its_handles_are_dropped_too(server, namespace):
    call = BlockingRelay(server.url, namespace=namespace).invoke(Action("unserved"))
    gc.collect()
    assert call.cancel()

    del call
    gc.collect()

    assert wait_until(lambda: not threads_of(namespace) and not connections_of(server, namespace), "it to close")


def test_a_connection_that_failed_is_tried_again_by_the_next_use(tmp_path):
    with RedisServer(tmp_path) as server:
        relay = BlockingRelay(server.url, settings=Settings(connect_timeout=0.1))
        server.kill()
        with pytest.raises(Unavailable):
            relay.cursor()
        assert not relay.healthy

        server.start()
        assert wait_until(lambda: relay.healthy, "a connection")
        relay.close()


def test_a_thread_that_could_not_start_is_tried_again_by_the_next_use(server, namespace):
    relay = BlockingRelay(server.url, namespace=namespace)
    out_of_threads = patch.object(threading.Thread, "start", side_effect=RuntimeError("can't start new thread"))
    with out_of_threads, pytest.raises(RuntimeError, match="can't start"):
        relay.cursor()

    assert relay.healthy
    relay.close()


def test_closing_waits_for_a_slow_server_to_end_each_tls_session(tls_server):
    def sockets():
        return [each for each in gc.get_objects() if type(each) is socket.socket and each.fileno() >= 0]

    server, url = tls_server
    before = sockets()
    with BlockingRelay(url) as relay:
        relay.cursor()
        mine = [each for each in sockets() if each not in before]
        server.process.send_signal(signal.SIGSTOP)
        threading.Timer(0.2, server.process.send_signal, [signal.SIGCONT]).start()

    assert {each.fileno() for each in mine} == {-1}
