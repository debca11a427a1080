"""One bash for a whole page, so that variables, the folder and jobs carry over from block to block."""

import asyncio
import itertools
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Ran:
    """Output goes to files, since a job in the background would hold a pipe open."""

    stem: Path

    def __getattr__(self, stream):
        path = self.stem.with_suffix(f".{stream}")
        return path.read_text() if path.exists() else ""


class Shell:
    def __init__(self, scratch):
        self._scratch, self._numbers, self._bash = scratch, itertools.count(), None

    async def run(self, command, exit_code=0):
        """Stops at the first command that fails, as a reader would."""
        ran = self._write(f"trap 'return $?' ERR\n{command}")
        await self._tell(f"source {_redirected(ran)}; code=$?; trap - ERR; echo $code >{ran.stem}.code")
        await self._until(lambda: ran.code)
        assert int(ran.code) == exit_code, f"exit code {ran.code}from: {command}\n{ran.out}{ran.err}"
        return ran

    async def start(self, command, ready):
        """Leaves it running, as in another terminal, once it has written `ready`."""
        ran = self._write(command)
        await self._tell(f"(source {_redirected(ran)}; echo $? >{ran.stem}.code) 2>/dev/null &")
        await self._until(lambda: ready in ran.out + ran.err or ran.code)
        assert ready in ran.out + ran.err, f"ended before it wrote {ready!r}: {command}\n{ran.out}{ran.err}"
        return ran

    def _write(self, command):
        ran = Ran(self._scratch / f"command-{next(self._numbers)}")
        ran.stem.with_suffix(".sh").write_text(command)
        return ran

    async def _tell(self, line):
        if self._bash is None:
            self._bash = await asyncio.create_subprocess_exec("bash", "-o", "pipefail", stdin=asyncio.subprocess.PIPE)
        self._bash.stdin.write(f"{line}\n".encode())

    async def _until(self, condition):
        while not condition():
            assert self._bash.returncode is None, "the page's shell has exited"
            await asyncio.sleep(0.02)


def install(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def _redirected(ran):
    return f"{ran.stem}.sh </dev/null >{ran.stem}.out 2>{ran.stem}.err"
