--@include queues
-- Command  overview.ReadQueue
-- Reply    a queue's length, and how many of its entries workers hold

return each(function(command)
  local held = 0
  for _, consumer in ipairs(redis.pcall("XPENDING", key(command.queue), GROUP)[4] or {}) do
    if consumer[1] ~= "aside" then held = held + tonumber(consumer[2]) end
  end
  return {"ok", redis.call("XLEN", key(command.queue)), held}
end)
