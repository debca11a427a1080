--@include leases
--@include tokens
-- Read what holds and awaits a limit, or one tenant's share of it.
-- Command  limits.ReadUse
-- Reply    permits by worker; starts and tokens in their windows; the workers that wait; for a whole limit, the shares in use

return each(function(command)
  local name, permits, waiting = command.limit, {}, {}
  for worker, count in pairs(to_table(redis.call("HGETALL", key("permits:", name)))) do
    if holds_lease(worker) then permits[#permits + 1] = {worker, tonumber(count)} end
  end
  for _, family in ipairs({"line:permits:", "line:starts:", "line:tokens:"}) do
    for _, worker in ipairs(redis.call("HKEYS", key(family, name))) do waiting[#waiting + 1] = worker end
  end
  local starts = redis.call("ZCOUNT", key("starts:", name), "(" .. whole(now() - command.window), "+inf")
  local shares = not string.find(name, "\t", 1, true) and redis.call("ZRANGEBYSCORE", key("counted:", name), whole(now()), "+inf")
  local window = key("tokens:", name)
  local tokens = command.token_window and sum_in(window) - select(2, past_window(window, command.token_window))
  return {"ok", permits, starts, tokens or 0, waiting, shares or NONE}
end)
