--@include outbox
--@include pages
--@include carried
-- Look for effects to deliver and timers that are due. The census adds what wake-ups may have missed.
-- Command  effects.Sweep
-- Reply    a page of an outbox: its name, its state, entries, how far it has been delivered here, and the time;
--          due timers, each with its time; ms until the next, or -1;
--          census: queues with a backlog; the worker whose lease ends first; ms until it does; outboxes to audit

-- That one worker at a time delivers only saves work, so its turn can simply run out.
local TURN_MS = 1000

local function source_name(outbox) return outbox == "outbox" and context.shard or context.shard .. " " .. outbox end

-- A report may come from before a failover, or from a courier whose turn ran out. It counts only if this server has
-- the entries, and what they did here.
local function note_carried(report)
  local state = carried(report.outbox)
  local last = state.position == report.after and entry_at(key(report.outbox), report.position)
  if not last or string.sub(last.effect or last.message or "", 1, #report.begins) ~= report.begins then return end
  if before(redis.call("HGET", key("delivered"), source_name(report.outbox)) or "0-0", report.delivered) then return end
  state.position, state.sent = report.position, next(report.sent) and report.sent or nil
  if not state.sent then trim_through(report.outbox, state.position) end
  save_carried(report.outbox, state)
end

-- Its own shard has had all that came before the page, which a server that takes over from this one may not have.
local function next_page(outbox, state)
  if not outbox then return NONE end
  local reached = redis.call("HGET", key("delivered"), source_name(outbox)) or "0-0"
  return {outbox, cjson.encode(state), read_page(key(outbox), "(" .. state.position, "+"), reached, now()}
end

local function work_for(command)
  local outbox, state = most_overdue()
  local first = redis.call("ZRANGE", key("timers"), 0, 0, "WITHSCORES")[2]
  local next_timer = first and math.max(0, tonumber(first) - now()) or -1

  if outbox or next_timer == 0 then
    if (redis.call("GET", key("courier")) or command.worker) == command.worker then
      redis.call("SET", key("courier"), command.worker, "PX", TURN_MS)
      local due = next_timer == 0 and redis.call("ZRANGEBYSCORE", key("timers"), "-inf", whole(now()), "WITHSCORES", "LIMIT", 0, PAGE)
      return next_page(outbox, state), due or NONE, 0
    end
    next_timer = TURN_MS
  elseif command.carrying then
    redis.call("DEL", key("courier"))
  end
  mark_idle("chores", command.worker)
  return NONE, NONE, next_timer
end

-- Each is given to one worker in a turn's time.
local function audits()
  local found = {}
  for _, outbox in ipairs(OUTBOXES) do
    local state = redis.call("XLEN", key(outbox)) > 0 and carried(outbox)
    if state and state.sent and math.abs(now() - (state.audited or 0)) >= TURN_MS then
      state.audited = now()
      save_carried(outbox, state)
      found[#found + 1] = {outbox, cjson.encode(state)}
    end
  end
  return found
end

return each(function(command)
  if command.report then note_carried(command.report) end
  if not command.worker then return {"ok", next_page(command.outbox, carried(command.outbox)), NONE, -1} end
  local reply = {"ok", work_for(command)}
  if command.census then
    local first = redis.call("ZRANGE", key("workers"), 0, 0, "WITHSCORES")
    reply[5], reply[6], reply[7] = redis.call("SMEMBERS", key("backlog")), first[1] or "", tonumber(first[2] or 0) - now()
    reply[8] = command.auditing and audits() or NONE
  end
  return reply
end)
