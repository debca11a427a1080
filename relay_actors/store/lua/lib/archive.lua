--@include heads
--@include outbox
-- When a log is due to move to the archive, and what the archive is to be told. store/archive/ has the whole design.
--
-- `head.moved` is the last position that has left Redis, and `head.segment` the row that ends there. Each segment names
-- the one before it, so these two say which rows count. `head.chain` is what all segments of one log have in common.
-- `context.archive` is false in a namespace that has none, and then nothing here calls Redis.

local COLD_FIELDS = {"moved", "segment", "chain", "due"}

-- Workers apply these to the archive's tables, in order: see `Filing` in commands/archive.py.
local function add_filing(filing) redis.call("XADD", key("filings"), "*", "filing", cjson.encode(filing)) end

-- What an agent itself has spent. `charge.models` has the same usage by model, if any is known.
local function file_usage(spender, charge)
  for model, usage in pairs(context.archive and charge.usage and (charge.models or {[""] = charge.usage}) or NONE) do
    add_filing({
      type = "usage", generation = spender.generation, kind = spender.kind, tenant = spender.tenant,
      labels = spender.labels, model = model ~= "" and model or nil, usage = usage,
    })
  end
end

-- Some of the log now lies before the place where a replay begins, or before an actor's snapshot.
local function supersede(head)
  if context.archive and not head.superseded then set(head, "superseded", now()) end
end

local function superseded_due(head)
  return head.superseded and tonumber(head.superseded) + context.archive.after or math.huge
end

local function whole_log_due(head)
  if head.owner or head.entry then return math.huge end
  return time_of(head.last) + (head.state == "exited" and context.archive.after or context.archive.hibernate)
end

local function move_due(head)
  if not head.generation or head.moved == head.last then return math.huge end
  return math.min(whole_log_due(head), superseded_due(head))
end

-- The time is only ever brought forward here, so a busy agent is listed once. Whoever finds it too early puts it off.
local function schedule_move(head)
  local due = move_due(head)
  if due < (tonumber(head.due) or math.huge) then
    set(head, "due", due)
    redis.call("ZADD", key("cooling"), head.due, head.name)
  end
end

local function schedule_moves(moving)
  for head in pairs(moving) do schedule_move(head) end
end

if context.archive then finally(schedule_moves, changed) end

-- The id for a log's next entry. A stream that has gone knows no last id, and a new primary's clock may be behind.
local function next_position(head)
  if not head.moved or head.moved ~= head.last then return "*" end
  local time, sequence = string.match(head.moved, "(%d+)-(%d+)")
  return tonumber(time) < now() and whole(now()) .. "-0" or time .. "-" .. whole(sequence + 1)
end

-- What the next generation of that name takes over, since it goes on in the same log.
local function cold_part(head)
  return to_table(copy_fields(head.moved and {"last", head.last} or {}, head, COLD_FIELDS))
end

-- `run` is a head, or the copy in `past:` of one that was replaced.
local function outlives_head(run) return not run.retention and (not context.archive or context.archive.outlives) end

local function file_run(head, run, in_redis)
  local kept = outlives_head(run) and is_moved(run, run.exit) or false
  add_filing({
    type = "run", name = head.name, chain = head.chain, head = cjson.encode(run), in_redis = in_redis,
    replaced = run ~= head, kept = kept,
  })
end

local RECHECK_MS = 60000

-- A run that is to be kept does not expire while its log is only in Redis, as after a long outage of the archive.
local function awaits_archive(head, run)
  if not (context.archive and run and run.kind and run.exit and outlives_head(run)) then return false end
  if not entry_at(key("log:", head.name), run.exit) then return false end
  supersede(head)
  schedule(timer("type", "expire", "agent", head.name, "generation", run.generation, "again", whole(now())), RECHECK_MS)
  return true
end

local MILESTONES = {"ready", "result", "final", "exit"}

-- Redis is about to forget the run.
local function leave_to_archive(head, run)
  if not (head.chain and run) then return end
  if run.kind then file_run(head, run, false) end
  for _, mark in ipairs(run == head and NONE or MILESTONES) do
    if run[mark] then redis.call("HDEL", key("past:", head.name), run[mark]) end
  end
end
