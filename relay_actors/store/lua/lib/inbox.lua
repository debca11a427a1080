--@include heads
--@include queues
-- Giving an agent something to do.

-- A delivery by name wakes an agent of a kind that the sender need not know, so every kind's ready stream is
-- declared. A caller that missed one is told the kinds, before anything is written, and comes again.
local kinds = redis.call("SMEMBERS", key("kinds"))
for _, kind in ipairs(kinds) do
  if not declared[context.prefix .. "ready:" .. kind] then return {"kinds", kinds} end
end

local noted = {}
local function note_kind(kind)
  noted[kind] = noted[kind] or redis.call("SADD", key("kinds"), kind)
end

local function disown(head)
  if head.entry then dequeue("ready:" .. head.kind, head.entry) end
  set(head, "entry", nil)
  set(head, "owner", nil)
  set(head, "commits", nil)
end

local function make_ready(head)
  disown(head)
  local fields = {"agent", head.name, "first", head.ready and "0" or "1", head.crashes and "crashes", head.crashes}
  set(head, "entry", enqueue("ready:" .. head.kind, unpack(fields)))
  set(head, "state", "queued")
  set(head, "idle", nil)
end

local function post(head, fields, quietly)
  local position = redis.call("XADD", key("inbox:" .. head.name), "*", unpack(fields))
  set(head, "inbox", position)
  if head.owner then
    -- Its worker still has it in memory, and goes on without a replay.
    signal(head.owner, "mail", head.name)
    if head.state == "parked" and not quietly then
      set(head, "state", "queued")
      set(head, "idle", nil)
    end
  elseif head.state == "parked" and not quietly then
    make_ready(head)
  end
  return position
end

local function inbox_full(head)
  if tonumber(head.mail or 0) >= context.max_inbox then
    return {"limit_exceeded", "the inbox of '" .. head.name .. "' is full: max_inbox is " .. context.max_inbox}
  end
end

local function count_mail(head, change) set(head, "mail", math.max(0, tonumber(head.mail or 0) + change)) end

-- Gives the position that the reader has now seen, and what came after `seen`.
local function read_inbox(head, seen)
  if not head.inbox or head.inbox == seen then return seen, NONE end
  local entries = redis.call("XRANGE", key("inbox:" .. head.name), "(" .. seen, "+", "COUNT", PAGE)
  return #entries == PAGE and entries[PAGE][1] or head.inbox, entries
end

local OUTCOME_FIELDS = {"value", "code", "error", "error_type", "traceback", "issues", "action"}

local function post_outcome(head, op, outcome, quietly)
  post(head, copy_fields({"type", "outcome", "generation", head.generation, "op", op}, outcome, OUTCOME_FIELDS), quietly)
end
