"""An app whose handler forks, and a credential provider for its worker."""

import multiprocessing
import os
import signal
import socket
import stat
import time
from contextlib import suppress

from redis.credentials import UsernamePasswordCredentialProvider

from relay_actors import App

app = App()
provider = UsernamePasswordCredentialProvider(password="root")


@app.action("signal_a_fork")
def signal_a_fork(ctx, number: int) -> int | None:
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(30,))
    child.start()
    os.kill(child.pid, number)
    child.join(10)
    ending = child.exitcode
    child.kill()
    return ending


@app.action("inspect_a_fork")
def inspect_a_fork(ctx) -> dict:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(inherited)


def inherited():
    tcp = 0
    for descriptor in range(3, 256):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as each:
                    tcp += each.family != socket.AF_UNIX
    interrupts = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    return {"tcp": tcp, "wakeup": signal.set_wakeup_fd(-1), "interrupts": interrupts}
