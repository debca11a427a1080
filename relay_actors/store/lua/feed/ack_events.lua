--@include leases
--@include leaving
-- Mark events as handled by a durable listener, and make dead letters of those that it failed on.
-- Command  feed.AckEvents

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  if not command.failures then
    redis.call("XACK", feed, command.group, unpack(command.positions))
    return OK
  end
  for _, position in ipairs(command.positions) do
    local failure = command.failures[position]
    if redis.call("XACK", feed, command.group, position) > 0 and failure then dead_letter_event(command.group, position, failure) end
  end
  return OK
end)
