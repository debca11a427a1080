--@include leases
--@include feed
-- Mark events as handled by a durable listener; with a failure, make a dead letter of the one event.
-- Command  feed.AckEvents

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  if redis.call("XACK", key("feed"), command.group, unpack(command.positions)) > 0 and command.failure then
    local event = entry_at(key("feed"), command.positions[1]) or {}
    event.id = event.id or context.shard .. "." .. command.positions[1]
    bury("event", command.group, command.failure, event)
  end
  return {"ok"}
end)
