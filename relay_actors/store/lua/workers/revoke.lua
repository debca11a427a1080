--@include hosts
-- Revoke a lease that has run out, or by `force` any. From here on that worker records nothing in this shard.
-- It stays listed until its work is back in the queues, so a reaper that dies is followed by another.
-- Command  workers.Revoke
-- Reply    the queues that it served, if it is revoked

return each(function(command)
  local ends = redis.call("ZSCORE", key("workers"), command.worker)
  if not ends or (tonumber(ends) > now() and not command.force) then return {"ok"} end
  redis.call("ZADD", key("workers"), 0, command.worker)
  return {"ok", queues_of(command.worker)}
end)
