--@include hosts
--@include leases
--@include queues
-- Say that a worker serves a queue or a listener, and make its consumer group; or that it declares a schedule.
-- Command  workers.Announce

local function announce_listener(group, start)
  local made = redis.pcall("XGROUP", "CREATE", key("feed"), group, start == "latest" and "$" or "0", "MKSTREAM")
  if type(made) == "table" and made.err then return end
  local last = start == "latest" and redis.call("XREVRANGE", key("feed"), "+", "-", "COUNT", 1)[1]
  redis.call("HSET", key("listeners"), group, (last and last[1] or "0-0") .. " " .. whole(now()))
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local family, name = string.match(command.queue, "(%a+):(.*)")
  if family == "schedule" then
    relist(command.worker, command.queue, command.queue)
    return OK
  end
  redis.call("HSET", key("catalog"), command.queue, command.description)
  store_field(key("catalog"), "limits:" .. command.queue, command.limits)
  relist(command.worker, "-" .. command.queue, command.queue)
  if family == "listener" then
    announce_listener(name, command.start)
  else
    create_queue(command.queue)
    if family == "mailbox" then redis.call("SREM", key("withdrawn"), name) end
  end
  return {"ok"}
end)
