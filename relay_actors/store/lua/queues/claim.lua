--@include leases
--@include queues
-- Choose a worker's next jobs: up to `count` entries of a queue, or only of its `front`. They come lane by lane, oldest
-- first, and those that were set aside before the unread. With a count of 0, only pass the wake-up on.
-- Command  workers.Claim
-- Reply    entries; whether there may be more

local function take_front(queue, worker, count, entries)
  if redis.call("SISMEMBER", key("backlog"), NESTED .. queue) == 0 then return false end
  for _, lane in ipairs(FRONT) do
    if take_unread(lane, queue, worker, count, entries) then return true end
  end
  redis.call("SREM", key("backlog"), NESTED .. queue)
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local queue, worker, count = command.queue, command.worker, command.count
  local waited_on = command.front and NESTED .. queue or queue
  local entries = command.takes and take_aside(command.front and FRONT or LANES, queue, worker, count) or {}
  local more = #entries == count
  if not more and command.takes ~= "aside" then
    more = take_front(queue, worker, count, entries) or (not command.front and take_unread("", queue, worker, count, entries))
    if not more then mark_idle(waited_on, worker) end
    if not (more or command.front) then redis.call("SREM", key("backlog"), queue) end
  end
  if more then wake(waited_on) end
  return {"ok", entries, more and 1 or 0}
end)
