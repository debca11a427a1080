--@include leases
-- Take a lease for a new incarnation, or renew one. A revoked lease is never renewed.
-- Command  workers.Renew

return each(function(command)
  if not command.first and not holds_lease(command.worker) then return LOST end
  redis.call("ZADD", key("workers"), whole(now() + command.lease), command.worker)
  return {"ok"}
end)
