--@include leaving
-- Remove what is left of a revoked worker, once its calls and agents are back in their queues.
-- Command  workers.Retire
-- Reply    whether it is gone. After a failover, this server may lack what its reaper did on the last.

local function is_ready(command)
  if tonumber(redis.call("ZSCORE", key("workers"), command.worker) or 0) > 0 then return false end
  for _, queue in ipairs(command.queues or NONE) do
    if not string.find(queue, "^listener:") and held_by(LANES, queue, command.worker, 1)[1] then return false end
  end
  return true
end

return each(function(command)
  if not is_ready(command) then return {"ok", 0} end
  for _, queue in ipairs(command.queues or {}) do
    local group = string.match(queue, "^listener:(.*)")
    if group then
      return_events(group, command.worker, command.crashed)
    else
      forget_consumer(queue, command.worker)
      leave_idle(queue, command.worker)
    end
  end
  if redis.call("GET", key("courier")) == command.worker then redis.call("DEL", key("courier")) end
  leave_idle("chores", command.worker)
  redis.call("HDEL", key("hosts"), command.worker)
  redis.call("HDEL", key("blocked"), command.worker)
  redis.call("ZREM", key("workers"), command.worker)
  return {"ok", 1}
end)
