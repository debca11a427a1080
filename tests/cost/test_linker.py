"""Scripts are put together so that a call of one makes only what it uses."""

import pytest

from relay_actors.store.linker import link

# `note` shows which definitions a run of the script has made, and in what order.
LIBRARY = """
local notes = {}
local function note(name)
  notes[#notes + 1] = name
  return 1
end
local function deferred() return note("deferred") end
local unused = note("unused")
local shared = note("shared")
local count = note("count")
local gathered = deferred()
-- It's no use of unused to name it here,
local function step() -- or unused here.
  count = count + shared + gathered + #"unused" + (notes.unused or 0)
  return count
end
local function counter() return step() end
local rare = note("rare")
local function seldom(times) return times == 0 and rare + shared or seldom(times - 1) end
"""


@pytest.fixture
def run(server):
    with server.client() as redis:
        yield lambda body: redis.eval(link([LIBRARY, body]), 0)


def test_a_definition_is_made_when_the_one_function_that_needs_it_is_first_called(run):
    assert run("return {counter and seldom and notes}") == [["shared", "deferred"]]
    assert run("return {counter and seldom(3), notes}") == [2, ["shared", "deferred", "rare"]]


def test_it_is_made_once_also_for_whoever_kept_the_function_from_before(run):
    counts, notes = run("local kept = {counter}\nreturn {{kept[1](), counter(), kept[1]()}, notes}")

    assert counts == [9, 17, 25]
    assert sorted(notes) == ["count", "deferred", "shared"]


def test_two_definitions_of_one_name_are_refused():
    with pytest.raises(AssertionError, match="count"):
        link([LIBRARY, "local count = 0\nreturn count"])
