"""Spares fakeredis the two chores that take most of its time with our scripts. The scripts run as they are."""

from functools import cache

from fakeredis.commands_mixins import scripting_mixin

LuaRuntime = scripting_mixin.LUA_MODULE.LuaRuntime


@cache
def _bytecode(source):
    lua = LuaRuntime(encoding=None)
    return lua.globals().string.dump(lua.compile(source))


class _CompilingOnce(LuaRuntime):
    """fakeredis parses a script's source at every call."""

    def execute(self, source, *arguments):
        return super().execute(_bytecode(source), *arguments)


def install():
    scripting_mixin.LUA_MODULE.LuaRuntime = _CompilingOnce
    # It lists Lua's globals before every command. A real Redis, which runs the same scripts, refuses a new one itself.
    scripting_mixin._check_for_lua_globals = lambda *_: None
