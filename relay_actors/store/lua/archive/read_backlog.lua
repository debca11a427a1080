-- Read how much waits for the archive.
-- Command  archive.ReadBacklog
-- Reply    logs that are due; filings; how late the oldest of either is, in ms

return each(function()
  local due = redis.call("ZRANGE", key("cooling"), 0, 0, "WITHSCORES")[2]
  local filing = redis.call("XRANGE", key("filings"), "-", "+", "COUNT", 1)[1]
  local oldest = math.min(now(), tonumber(due or now()), filing and time_of(filing[1]) or now())
  return {"ok", redis.call("ZCOUNT", key("cooling"), "-inf", whole(now())), redis.call("XLEN", key("filings")), now() - oldest}
end)
