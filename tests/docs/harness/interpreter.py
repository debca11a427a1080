"""Runs a page's Python blocks in one module, and notes which of their functions were never called."""

import ast
import asyncio
import inspect
import io
import re
import sys
from contextlib import redirect_stdout
from types import ModuleType

from .output import assert_shown


class Interpreter:
    def __init__(self):
        module = sys.modules["__main__"] = ModuleType("__main__")  # where annotations are looked up
        self.names = vars(module)
        self.uncalled = set()
        self.names["_note_call"] = self.uncalled.discard

    def compile(self, block, source):
        tree = ast.parse("\n" * block.line + source, str(block.page))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._watch(node, f"{node.name} ({block.page.name}:{node.lineno})")
        return compile(ast.fix_missing_locations(tree), str(block.page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def run(self, block, source):
        code = self.compile(block, source)
        with redirect_stdout(io.StringIO()) as printed:
            if code.co_flags & inspect.CO_COROUTINE:
                await eval(code, self.names)
            else:
                await asyncio.to_thread(eval, code, self.names)  # so that it may block, or call asyncio.run
        if comments := re.findall(r"^\s*print\(.*\)  # (.*)", source, re.MULTILINE):
            assert_shown(block, "\n...\n".join(["", *comments, ""]), printed.getvalue())
        return printed.getvalue()

    def _watch(self, function, label):
        self.uncalled.add(label)
        note = ast.Expr(ast.Call(ast.Name("_note_call", ast.Load()), [ast.Constant(label)], []))
        function.body.insert(0 if ast.get_docstring(function) is None else 1, note)
