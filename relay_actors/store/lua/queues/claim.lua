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
  local entries = command.aside_too and take_aside(command) or NONE
  if #entries < command.count then
    local found = read(command, command.count - #entries)
    if found and found.err then
      -- Someone deleted the stream, and its group with it.
      redis.call("XGROUP", "CREATE", key(command.queue), GROUP, "0", "MKSTREAM")
      found = read(command, command.count - #entries)
    end
    found = found and found[1] and found[1][2] or {}
    for i, entry in ipairs(entries) do table.insert(found, i, entry) end
    entries = found
  end
  if #entries == command.count then
    wake(command.queue)
  else
    redis.call("SREM", key("backlog"), command.queue)
    rest(command.queue, command.worker)
  end
  return {"ok", entries}
end)
