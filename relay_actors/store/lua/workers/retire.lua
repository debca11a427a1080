--@include leaving
-- Remove what is left of a revoked worker, once its calls and agents are back in their queues.
-- Command  workers.Retire

return each(function(command)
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
  return {"ok"}
end)
