--@include queues
--@include feed
-- Remove what is left of a revoked worker, once its calls and agents are back in their queues.
-- Command  workers.Retire

local function leave_idle(queue, worker)
  store_field(key("idle"), queue, without_line(redis.call("HGET", key("idle"), queue), worker))
  -- It may have been the one that was told of new work.
  wake(queue)
end

-- A listener's unfinished events wait under the consumer "returned". Only a crash counts against them.
local function return_events(group, command)
  local pending = redis.pcall("XPENDING", key("feed"), group, "-", "+", PAGE, command.worker)
  for _, delivery in ipairs(pending) do
    local deliveries = command.crashed and delivery[4] or math.max(delivery[4] - 1, 0)
    redis.call("XCLAIM", key("feed"), group, "returned", 0, delivery[1], "RETRYCOUNT", deliveries, "JUSTID")
    feed_grew = true
  end
  redis.pcall("XGROUP", "DELCONSUMER", key("feed"), group, command.worker)
end

return each(function(command)
  for _, queue in ipairs(command.queues or {}) do
    local group = string.match(queue, "^listener:(.*)")
    if group then
      return_events(group, command)
    else
      redis.pcall("XGROUP", "DELCONSUMER", key(queue), GROUP, command.worker)
      leave_idle(queue, command.worker)
    end
  end
  if redis.call("GET", key("courier")) == command.worker then redis.call("DEL", key("courier")) end
  leave_idle("chores", command.worker)
  redis.call("HDEL", key("hosts"), command.worker)
  redis.call("ZREM", key("workers"), command.worker)
  return {"ok"}
end)
