--@include moving
--@include milestones
--@include unread
-- Take from Redis a segment that the archive has. From this moment, and no sooner, the segment counts.
-- Command  archive.Move
-- Reply    whether it moved

-- A segment that nobody has confirmed is deleted after much longer than this.
local VALID_MS = 600000

-- A log only grows, so if the segment's last entry is as it was read, all are. It may not be after a failover.
local function is_unchanged(head, command)
  if head.chain ~= command.chain or head.segment ~= command.previous then return false end
  local last = redis.call("XRANGE", key("log:", head.name), command.through, command.through)[1]
  return last and size_of(last[2]) == command.last_size and now() - command.read_at < VALID_MS
end

local function keep_marked(head, command)
  for field, entry in pairs(command.marked or NONE) do redis.call("HSET", key("past:", head.name), field, entry) end
  for _, reply in ipairs(command.replies or NONE) do
    local mark = key("reply:", reply[1])
    if redis.call("GET", mark) == reply[2] then redis.call("SET", mark, reply[3], "XX", "KEEPTTL") end
  end
end

-- Even an empty stream takes as much memory as a head. No retry will want the inbox of one that completed.
local function drop_streams(head)
  redis.call("UNLINK", key("log:", head.name))
  set(head, "superseded", nil)
  if head.inbox and not head.owner and (head.cause == "completed" or redis.call("XLEN", key("inbox:", head.name)) == 0) then
    drop_inbox(head)
    set(head, "inbox", nil)
  end
end

local function move(head, command)
  keep_marked(head, command)
  set(head, "moved", command.through)
  set(head, "segment", command.segment)
  if command.through == head.last then
    drop_streams(head)
  else
    local time, sequence = string.match(command.through, "(%d+)-(%d+)")
    redis.call("XTRIM", key("log:", head.name), "MINID", time .. "-" .. whole(sequence + 1))
  end
  add_filing({type = "segment", id = command.segment})

  local run = marks_of(head, command.generation)
  if not (run and run.exit == command.through) then return end
  if run ~= head then
    run.moved, run.segment = head.moved, head.segment
    redis.call("HSET", key("past:", head.name), command.generation, cjson.encode(run))
  end
  if run.kind then file_run(head, run, true) end
end

return each(function(command)
  local head = head_of(command.agent)
  if head.segment == command.segment then return {"ok", 1} end
  -- One that has woken or been retried meanwhile is warm again.
  local stop = head.generation and is_unchanged(head, command) and movable_through(head)
  local moves = stop and is_within(command.through, stop)
  if moves then move(head, command) end
  reschedule_move(head)
  return {"ok", moves and 1 or 0}
end)
