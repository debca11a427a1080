--@include heads
--@include queues
-- An agent's states, and who owns it. Nothing else sets `state`.
--
--   queued   it has something to do, and waits for a worker or for a slot on the one that has it in memory
--   running  a worker runs it
--   parked   every branch waits; a worker may still have it in memory
--   blocked  its code does not fit its log
--   exited   for good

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
end

-- Puts it in its kind's queue, for any worker.
local function make_ready(head, lane)
  disown(head)
  local fields = {"agent", head.name, "first", head.ready and "0" or "1", head.crashes and "crashes", head.crashes}
  set(head, "entry", enqueue(lane or head.nested and NESTED, "ready:" .. head.kind, unpack(fields)))
  enter(head, "queued")
end

-- Running work has given it something to do, and may be waiting for that. It leaves the backlog, if it is there.
local function make_nested(head)
  if head.nested then return end
  set(head, "nested", "1")
  if head.state == "queued" and not head.owner and not string.find(head.entry, ":", 1, true) then make_ready(head) end
end

-- The one way out of `parked`. A worker that still has the agent in memory goes on without a replay.
local function wake_agent(head)
  if head.state ~= "parked" then return end
  if head.owner then enter(head, "queued") else make_ready(head) end
end
