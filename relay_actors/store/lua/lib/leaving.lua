--@include queues
--@include feed
--@include crashes
-- A worker's ties to a queue or a listener, undone.

local function leave_idle(queue, worker)
  redis.call("HDEL", key("idle"), OFFER .. queue)
  for _, name in ipairs({queue, NESTED .. queue}) do
    store_field(key("idle"), name, without_line(redis.call("HGET", key("idle"), name), worker))
    -- It may have been the one that was told of new work.
    wake(name)
  end
end

local function dead_letter_event(group, position, failure)
  local entry = redis.call("XRANGE", key("feed"), position, position)[1]
  local event = entry and to_table(with_input(entry[2])) or {}
  event.id = event.id or context.shard .. "." .. position
  dead_letter("event", group, failure, event)
end

-- A listener's unfinished events wait under the consumer "returned". An event's delivery count is 1 plus its crashes.
local function return_events(group, worker, has_crashed)
  for _, delivery in ipairs(redis.pcall("XPENDING", key("feed"), group, "-", "+", PAGE, worker)) do
    local position, crashes, is_poison = delivery[1], delivery[4] - 1, false
    if has_crashed then crashes, is_poison = count_crash("listener:" .. group, position, crashes) end
    if is_poison then
      redis.call("XACK", key("feed"), group, position)
      dead_letter_event(group, position, crashed("the listener", crashes))
    else
      redis.call("XCLAIM", key("feed"), group, "returned", 0, position, "RETRYCOUNT", crashes + 1, "JUSTID")
    end
  end
  redis.pcall("XGROUP", "DELCONSUMER", key("feed"), group, worker)
  -- Workers that were turned away while this one held the shard wait for a hint.
  feed_grew = true
end
