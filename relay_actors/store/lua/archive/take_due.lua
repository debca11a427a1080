-- Take a turn at some of the logs that are due to move. Turns only save work, so one can simply run out.
-- Command  archive.TakeDue
-- Reply    their names; whether filings wait

return each(function(command)
  local names = redis.call("ZRANGEBYSCORE", key("cooling"), "-inf", whole(now()), "LIMIT", 0, command.count)
  for _, name in ipairs(names) do redis.call("ZADD", key("cooling"), whole(now() + command.turn), name) end
  return {"ok", names, redis.call("XLEN", key("filings"))}
end)
