-- Before an upgrade: if no worker is alive, revoke every lease, so that one that was only paused records nothing more.
-- Command  namespace.RevokeIfAllExpired
-- Reply    the workers whose leases still run

-- Format 1 did not note how far it trimmed the feed. Redis 6 cannot tell whether it did, so there it is assumed.
local function mark_trimmed_feed()
  if redis.call("EXISTS", key("feed")) == 0 then return end
  local feed = to_table(redis.call("XINFO", "STREAM", key("feed")))
  if feed["entries-added"] == feed.length then return end
  local last = feed["last-generated-id"]
  if feed.length > 0 then
    local ms, sequence = string.match(feed["first-entry"][1], "(%d+)-(%d+)")
    last = sequence == "0" and whole(ms - 1) .. "-999999999" or ms .. "-" .. whole(sequence - 1)
  end
  redis.call("HSET", key("dropped"), "feed", last)
end

return each(function()
  local living = redis.call("ZRANGEBYSCORE", key("workers"), "(" .. whole(now()), "+inf")
  if #living == 0 then
    for _, worker in ipairs(redis.call("ZRANGE", key("workers"), 0, -1)) do redis.call("ZADD", key("workers"), 0, worker) end
    mark_trimmed_feed()
  end
  return {"ok", living}
end)
