-- Before an upgrade: if no worker is alive, revoke every lease, so that one that was only paused records nothing more.
-- Command  namespace.RevokeIfAllExpired
-- Reply    the workers whose leases still run

return each(function()
  local living = redis.call("ZRANGEBYSCORE", key("workers"), "(" .. whole(now()), "+inf")
  if #living == 0 then
    for _, worker in ipairs(redis.call("ZRANGE", key("workers"), 0, -1)) do redis.call("ZADD", key("workers"), 0, worker) end
  end
  return {"ok", living}
end)
