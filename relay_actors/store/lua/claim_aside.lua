--@include leases
--@include queues
-- Take the oldest `count` entries that were set aside.
-- Command  limits.ClaimAside
-- Reply    entries

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local queue, entries = key(command.queue), {}
  for _, pending in ipairs(redis.pcall("XPENDING", queue, GROUP, "-", "+", command.count, "aside")) do
    entries[#entries + 1] = redis.call("XCLAIM", queue, GROUP, command.worker, 0, pending[1])[1]
  end
  if #entries == command.count then wake(command.queue) end
  return {"ok", entries}
end)
