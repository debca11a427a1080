--@include archive
-- How much of a log may move now.

-- The end of a range of the log, or nil.
local function movable_through(head)
  if whole_log_due(head) <= now() then return head.last end
  if superseded_due(head) > now() then return nil end
  if head.actor then return redis.call("HGET", key("snapshot:", head.name), "position") or "0-1" end
  return "(" .. (head.kept_from or head.replay_from)
end

local function is_within(position, stop)
  if string.sub(stop, 1, 1) == "(" then return before(position, string.sub(stop, 2)) end
  return not before(stop, position)
end

-- Ends a worker's turn at this log.
local function reschedule_move(head)
  redis.call("ZREM", key("cooling"), head.name)
  set(head, "due", nil)
  schedule_move(head)
end
