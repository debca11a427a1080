--@include heads
--@include queues
-- An agent's states, and who owns it. Nothing else sets `state`.
--
--   queued   it has something to do, and waits for a worker or for a slot on the one that has it in memory
--   running  a worker runs it
--   parked   every branch waits; a worker may still have it in memory
--   blocked  its code does not fit its log
--   exited   for good

-- A delivery by name wakes an agent of a kind that the sender need not know, so every kind's ready queue is
-- declared. A caller that missed one is told the kinds, before anything is written, and comes again.
local kinds = redis.call("SMEMBERS", key("kinds"))
for _, kind in ipairs(kinds) do
  if not declared[context.prefix .. "ready:" .. kind] then return {"kinds", kinds} end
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
local function make_ready(head)
  disown(head)
  local fields = {"agent", head.name, "first", head.ready and "0" or "1", head.crashes and "crashes", head.crashes}
  set(head, "entry", enqueue("ready:" .. head.kind, unpack(fields)))
  enter(head, "queued")
end

-- The one way out of `parked`. A worker that still has the agent in memory goes on without a replay.
local function wake_agent(head)
  if head.state ~= "parked" then return end
  if head.owner then enter(head, "queued") else make_ready(head) end
end
