--@include leases
--@include leaving
-- Mark an event as handled by a durable listener; with a failure, make a dead letter of it.
-- Command  feed.AckEvent

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  if redis.call("XACK", key("feed"), command.group, command.position) > 0 and command.failure then
    bury_event(command.group, command.position, command.failure)
  end
  return {"ok"}
end)
