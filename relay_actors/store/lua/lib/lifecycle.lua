--@include heads
--@include queues
-- An agent's states, and who owns it. Nothing else sets `state`.
--
--   queued   it has something to do, and waits for a worker or for a slot on the one that has it in memory
--   running  a worker runs it
--   parked   every branch waits; a worker may still have it in memory
--   blocked  its code does not fit its log
--   exited   for good
--
-- One that is paused, or is being cancelled, is held: it keeps its state, but has no entry in its queue.

-- A command by name can wake an agent whose kind, and so whose queue, its sender does not know.
missing_key = function(command)
  local name = command.agent or command.to or command.actor
  if not (name and declared[prefix .. "agent:" .. name]) then return end
  local read, head = pcall(head_of, name)
  local queue = read and head.kind and "ready:" .. head.kind
  if queue and not declared[prefix .. queue] then return queue end
end

local noted = {}
local function note_kind(kind)
  noted[kind] = noted[kind] or redis.call("SADD", key("kinds"), kind)
end

local function enter(head, state)
  set(head, "state", state)
  if state ~= "parked" then set(head, "idle", nil) end
end

-- What its worker is told, so that it lets go.
local function held_by_what(head)
  if head.cancel == "stopping" or head.cancel == "children" then return "cancel" end
  return is_paused(head) and "pause" or nil
end

local function take_ownership(head, worker)
  set(head, "owner", worker)
  set(head, "commits", "0")
  set(head, "waiting_on", nil)
  enter(head, "running")
end

local function disown(head)
  if head.entry then dequeue("ready:" .. head.kind, head.entry) end
  set(head, "entry", nil)
  set(head, "owner", nil)
  set(head, "commits", nil)
  set(head, "aside", nil)
end

local QUEUED_FIELDS = {"crashes", "tenant", "priority"}

-- Puts it in its kind's queue, for any worker; with a `section`, for one that has the permits that its steps wait for.
local function make_ready(head, lane, section)
  disown(head)
  enter(head, "queued")
  if held_by_what(head) then return end
  lane = lane or head.nested and NESTED or (head.ready or head.parent) and BEGUN
  local fields = copy_fields({"agent", head.name, "first", head.ready and "0" or "1"}, head, QUEUED_FIELDS)
  set(head, "entry", enqueue(lane, "ready:" .. head.kind, head, section, unpack(fields)))
  if section then set(head, "aside", "1") end
end

-- Running work has given it something to do, and may be waiting for that. It leaves the backlog, if it is there.
local function make_nested(head)
  if head.nested then return end
  set(head, "nested", "1")
  if head.entry and not head.owner and not head.aside and not string.find(head.entry, RETURNED, 1, true) then make_ready(head) end
end

-- The one way out of `parked`. A worker that still has the agent in memory goes on without a replay.
local function wake_agent(head)
  if head.state ~= "parked" and not head.aside then return end
  if head.owner then enter(head, "queued") else make_ready(head) end
end
