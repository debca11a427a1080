--@include aside
-- Command  overview.ReadQueue
-- Reply    a queue's length; how many of its entries workers hold; how many wait for a rate;
--          the age in milliseconds of the oldest that no worker has read

return each(function(command)
  local queue, held, aside = key(command.queue), 0, 0
  local pending = redis.pcall("XPENDING", queue, GROUP)
  for _, consumer in ipairs(pending[4] or {}) do
    if consumer[1] == ASIDE then aside = tonumber(consumer[2]) else held = held + tonumber(consumer[2]) end
  end
  -- An entry that has been read is pending or deleted, so those after the last pending one are the unread.
  local unread = redis.call("XRANGE", queue, "(" .. (pending[3] or "0-0"), "+", "COUNT", 1)[1]
  local age = unread and now() - tonumber(string.match(unread[1], "%d+")) or 0
  return {"ok", redis.call("XLEN", queue), held, aside, age}
end)
