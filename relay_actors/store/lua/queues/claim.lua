--@include leases
--@include queues
-- Choose a worker's next jobs: up to `count` entries of a queue, or only of its `front`. They come lane by lane, oldest
-- first, and those that were set aside before the unread. With a count of 0, only pass the wake-up on.
-- Command  workers.Claim
-- Reply    entries; whether there may be more

-- Gives whether there may be more.
local function take_in_order(command, entries)
  local queue, worker, count = command.queue, command.worker, command.count
  local has_front = redis.call("SISMEMBER", key("backlog"), NESTED .. queue) == 1
  local lanes = command.front and FRONT or command.backlog_first and {RETURNED, "", NESTED} or LANES
  for _, lane in ipairs(lanes) do
    if (has_front or lane == "") and take_unread(lane, queue, worker, count, entries) then return true end
  end
  if has_front then redis.call("SREM", key("backlog"), NESTED .. queue) end
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local queue, worker, count = command.queue, command.worker, command.count
  local waited_on = command.front and NESTED .. queue or queue
  local entries = command.takes and take_aside(command.front and FRONT or LANES, queue, worker, count) or {}
  local more = #entries == count
  if not more and command.takes ~= "aside" then
    more = take_in_order(command, entries)
    if not more then mark_idle(waited_on, worker) end
    if not (more or command.front) then redis.call("SREM", key("backlog"), queue) end
  end
  if more then wake(waited_on) end
  return {"ok", entries, more and 1 or 0}
end)
