"""Programs that fork, are interrupted or exit: `python -m tests.blocking.programs NAME URL NAMESPACE`."""

import atexit
import gc
import os
import signal
import stat
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from relay_actors import Action, BlockingRelay
from tests.blocking.app import Total, adder, double

relay = BlockingRelay(sys.argv[2], namespace=sys.argv[3])


def fork(work):
    """The child leaves as a program does, through the collector and the exit handlers."""
    if pid := os.fork():
        return pid
    signal.alarm(90)
    work()
    sys.exit(0)


def join(*children):
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * len(children)


def in_thread(work, daemon=False):
    thread = threading.Thread(target=work, daemon=daemon)
    thread.start()
    return thread


def calls(first):
    numbers = range(first, first + 10)
    assert [relay.call(double, number, timeout=60) for number in numbers] == [Total(2 * each) for each in numbers]


def sockets():
    found = {}
    for descriptor in range(3, 256):
        with suppress(OSError):
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                found[descriptor] = status.st_ino
    return found


def preloaded():
    assert threading.active_count() == 1
    join(*[fork(lambda first=first: calls(first)) for first in (0, 100)])
    calls(200)


def handles():
    agent, call = relay.spawn(adder), relay.invoke(double, 4)
    channel, results = relay.channel("#all"), [agent.results()]
    heard = SimpleQueue()
    subscription = relay.add_listener(agent.exited(), heard.put)
    agent.send(1)
    assert next(results[0]).data == Total(1)
    parents = sockets()

    def child():
        assert call.result(60) == Total(8)
        assert agent.request(2, timeout=60) == 3
        channel.join(agent)
        try:
            next(results.pop())
        except RuntimeError as error:
            print(error)
        join(fork(lambda: agent.send(3)))
        subscription.close()
        relay.close()
        gc.collect()
        assert sockets().items() < parents.items()  # None of its own is left, nor its parent's connections to Redis.

    join(fork(child))
    assert channel.members() == [agent.name]
    agent.send(0)
    assert [each.data.value for each in results[0]] == [3, 6, 6]
    assert heard.get(timeout=60).cause == "completed"
    assert sockets() == parents


def mid_call():
    done = threading.Event()

    def busy():
        while not done.wait(0.02):
            calls(0)

    # The first fork comes while these are still connecting.
    threads = [in_thread(busy, daemon=True) for _ in range(3)]
    children = [fork(lambda: calls(100))]
    for first in (200, 300):
        relay.once(double.invoked(), 60)
        children.append(fork(lambda first=first: calls(first)))
    join(*children)
    done.set()
    for thread in threads:
        thread.join()


def while_a_lock_is_held():
    """As an import's lock is, by the relay's own thread."""
    lock, held = threading.Lock(), threading.Event()

    def slow(event):
        with lock:
            held.set()
            time.sleep(0.3)
        return True

    relay.call(double, 1)
    in_thread(lambda: relay.once(double.completed().where(slow), after="oldest"), daemon=True)
    held.wait()
    join(fork(lambda: sys.exit(lock.locked())))


def while_the_server_starts():
    in_thread(relay.cursor, daemon=True)
    while not any(each.name == "relay-actors connecting" for each in threading.enumerate()):
        time.sleep(0.001)
    join(fork(lambda: relay.invoke(Action("unserved"), "from the child")))
    print(relay.once("action.invoked", 60, after="oldest").input)


def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        relay.call(Action("unserved"))
    except KeyboardInterrupt:
        print(relay.call(double, 1))


def never_closed():
    global events
    atexit.register(lambda: print(relay.call(double, 2)))
    relay.add_listener("*", lambda event: None)
    in_thread(lambda: relay.call(Action("unserved")), daemon=True)
    events = relay.events(after="oldest")
    next(events)


def outlived():
    def late():
        threading.main_thread().join()
        print(relay.call(double, 3))

    in_thread(late)


globals()[sys.argv[1]]()
