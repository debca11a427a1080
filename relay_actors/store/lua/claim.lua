--@include leases
--@include aside
-- Take up to `count` entries of a queue. With a count of 0, only pass the wake-up on.
-- Command  workers.Claim
-- Reply    entries

local function read(command, count)
  return redis.pcall("XREADGROUP", "GROUP", GROUP, command.worker, "COUNT", count, "STREAMS", key(command.queue), ">")
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local entries = command.aside_too and take_aside(command) or {}
  if #entries < command.count then
    local found = read(command, command.count - #entries)
    if found and found.err then
      -- Someone deleted the stream, and its group with it.
      redis.call("XGROUP", "CREATE", key(command.queue), GROUP, "0", "MKSTREAM")
      found = read(command, command.count - #entries)
    end
    for _, entry in ipairs(found and found[1] and found[1][2] or {}) do entries[#entries + 1] = entry end
  end
  if #entries == command.count then
    wake(command.queue)
  else
    redis.call("SREM", key("backlog"), command.queue)
    rest(command.queue, command.worker)
  end
  return {"ok", entries}
end)
