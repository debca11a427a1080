--@include leases
--@include queues
-- Choose a worker's next jobs: up to `count` entries of a queue, oldest first, and those that were set aside before the
-- unread. With a count of 0, only pass the wake-up on.
-- Command  workers.Claim
-- Reply    entries

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local queue, worker, count = command.queue, command.worker, command.count
  local entries = command.lane and take_aside(queue, worker, count) or NONE
  if command.lane ~= "aside" and #entries < count then
    local unread = take_unread(queue, worker, count - #entries)
    for i, entry in ipairs(entries) do table.insert(unread, i, entry) end
    entries = unread
  end
  if #entries == count then
    wake(queue)
  elseif command.lane ~= "aside" then
    redis.call("SREM", key("backlog"), queue)
    mark_idle(queue, worker)
  end
  return {"ok", entries}
end)
