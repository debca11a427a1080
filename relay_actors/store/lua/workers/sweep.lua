--@include outbox
-- Look for effects to deliver and timers that are due. The census adds what wake-ups may have missed.
-- Command  effects.Sweep
-- Reply    outbox entries; due timers; ms until the next timer, or -1;
--          census: queues with a backlog; the worker whose lease ends first; ms until it does

-- That one worker at a time delivers only saves work, so its turn can simply run out.
local TURN_MS = 1000

local function work_for(command)
  if command.delivered then
    redis.call("XTRIM", key("outbox"), "MINID", command.delivered)
    redis.call("XDEL", key("outbox"), command.delivered)
  end
  local effects = redis.call("XRANGE", key("outbox"), "-", "+", "COUNT", PAGE)
  local first = redis.call("ZRANGE", key("timers"), 0, 0, "WITHSCORES")[2]
  local next_timer = first and math.max(0, tonumber(first) - now()) or -1

  if #effects > 0 or next_timer == 0 then
    if (redis.call("GET", key("courier")) or command.worker) == command.worker then
      redis.call("SET", key("courier"), command.worker, "PX", TURN_MS)
      return effects, redis.call("ZRANGEBYSCORE", key("timers"), "-inf", whole(now()), "LIMIT", 0, PAGE), 0
    end
    next_timer = TURN_MS
  elseif command.carrying then
    redis.call("DEL", key("courier"))
  end
  mark_idle("chores", command.worker)
  return {}, {}, next_timer
end

return each(function(command)
  local reply = {"ok", work_for(command)}
  if command.census then
    local first = redis.call("ZRANGE", key("workers"), 0, 0, "WITHSCORES")
    reply[5], reply[6], reply[7] = redis.call("SMEMBERS", key("backlog")), first[1] or "", tonumber(first[2] or 0) - now()
  end
  return reply
end)
