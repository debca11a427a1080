"""A page as its reader meets it: block after block, in one folder, one shell and one Python session."""

import inspect
import os
import shlex
from pathlib import Path

from .addresses import Addresses
from .blocks import blocks_of
from .interpreter import Interpreter
from .output import assert_shown
from .shell import Shell, install


class Page:
    """What a module in tests/docs/pages is given. `text` picks the next block that contains it."""

    def __init__(self, path, scratch):
        self.url, self.folder = os.environ["RELAY_URL"], Path.cwd()
        self._left = [block for block in blocks_of(path) if block.kind not in ("skipped", "excerpt")]
        self._addresses, self._shell, self._python = Addresses(self.url), Shell(scratch), Interpreter()
        self._scratch, self._output = scratch, None

    def __getitem__(self, name):
        return self._python.names[name]

    def give(self, **names):
        """Defines what the page takes for granted."""
        self._python.names.update(names)

    def replace(self, old, new):
        """Changes a placeholder or an address in the blocks that have yet to run."""
        assert any(old in block.text for block in self._left), f"no block that is left has {old!r}"
        self._addresses.replacements[old] = str(new)

    def stand_in(self, program, command):
        """Makes `program`, on the page's PATH, run `command`."""
        install(self._scratch / "bin", program, f'exec {shlex.join(map(str, command))} "$@"')

    def port(self, shown):
        """The port that stands for one which the page names."""
        return self._addresses.ports[shown]

    async def run(self, text):
        """Runs the blocks up to and including that one, and gives its output."""
        await self._run(await self._reach(text))
        return self._output

    async def run_before(self, text):
        self._left.insert(0, await self._reach(text))

    async def take(self, text):
        """Runs the blocks before that one, and gives its text for the caller to test."""
        return self._addresses.rewrite((await self._reach(text)).text)

    async def shows(self, text, actual):
        """Runs the blocks before that one, and compares it with `actual`."""
        block = await self._reach(text)
        assert_shown(block, block.text, actual)

    async def fragment(self, text):
        """That block as `await fragment(ctx=ctx)`, to call inside a handler. It gives the block's variables."""
        block = await self._reach(text)
        code = self._python.compile(block, self._addresses.rewrite(block.text))

        async def fragment(**names):
            names = self._python.names | names
            if inspect.iscoroutine(running := eval(code, names)):
                await running
            return names

        return fragment

    async def sh(self, command, *, until=None, exit=0):
        """Runs a command of the test's own in the page's shell, and gives its stdout."""
        command = self._addresses.rewrite(command)
        return (await (self._shell.start(command, until) if until else self._shell.run(command, exit))).out

    async def run_rest(self):
        while self._left:
            await self._run(self._left.pop(0))

    def assert_exercised(self):
        assert not self._python.uncalled, f"never called: {sorted(self._python.uncalled)}"

    async def _reach(self, text):
        assert any(text in block.text for block in self._left), f"no block that is left has {text!r}"
        while text not in (block := self._left.pop(0)).text:
            await self._run(block)
        return block

    async def _run(self, block):
        print(f"running {block}", flush=True)
        match block.kind:
            case "python":
                self._output = await self._python.run(block, self._addresses.rewrite(block.text))
            case "shell":
                await self._run_commands(block)
            case "file":
                self._save(block)
            case "output":
                assert self._output is not None, f"{block} is output, and no block ran before it"
                assert_shown(block, block.text, self._output)
            case "other":
                raise AssertionError(f"nothing runs {block}: test it with page.take or page.shows, or mark it")

    async def _run_commands(self, block):
        commands = block.commands()
        for number, (command, shown) in enumerate(commands, 1):
            last = number == len(commands)
            command = self._addresses.rewrite(command)
            if last and (ready := block.marks.get("background until")):
                ran = await self._shell.start(command, ready)
            else:
                ran = await self._shell.run(command, int(block.marks.get("exit", 0)) if last else 0)
            self._output = ran.out or ran.err
            if shown:
                assert_shown(block, self._addresses.rewrite(shown), self._output)

    def _save(self, block):
        path = self.folder / block.file
        assert path.resolve().is_relative_to(self.folder.resolve()), f"{block} names a file outside its folder"
        path.parent.mkdir(parents=True, exist_ok=True)
        earlier = f"{path.read_text()}\n\n" if block.continues else ""
        path.write_text(earlier + self._addresses.rewrite(block.text))
