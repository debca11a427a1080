--@include waitlist
-- Take starts of a rate. `starts:NAME` has one member for each start in the window, so no window holds too many.
-- Command  limits.Starts
-- Reply    starts granted; if none, ms until the oldest leaves the window

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local limit = "starts:" .. command.limit
  local starts = key(limit)
  for _, start in ipairs(command.unused or {}) do redis.call("ZREM", starts, start) end
  if command.unused then announce(limit) end
  -- A command that comes twice replaces what it was granted the first time.
  for i = 1, command.wanted or 0 do
    if redis.call("ZREM", starts, command.tag .. ":" .. i) == 0 then break end
  end
  redis.call("ZREMRANGEBYSCORE", starts, "-inf", whole(now() - command.window))

  local granted = share(limit, command, function() return command.capacity - redis.call("ZCARD", starts) end)
  if granted == 0 then
    local oldest = redis.call("ZRANGE", starts, 0, 0, "WITHSCORES")[2]
    return {"ok", 0, tonumber(oldest or now()) + command.window - now()}
  end
  for i = 1, granted do redis.call("ZADD", starts, whole(now()), command.tag .. ":" .. i) end
  redis.call("PEXPIRE", starts, whole(command.window))
  note_use(limit, whole(now() + command.window))
  return {"ok", granted, 0}
end)
