--@include pages
-- Apply retention to the feed and to the list of finished calls.
-- Command  feed.Tidy
-- Reply    ids of calls whose records should now be dropped; whether there is more to do

-- A listener reads nothing while it is busy with one event, however long that takes.
local function has_consumer(group)
  for _, queues in ipairs(redis.call("HVALS", key("hosts"))) do
    if with_line(queues, "listener:" .. group) == queues then return true end
  end
  return false
end

-- The oldest position that a listener still needs, or nil if none holds the feed back.
local function oldest_needed()
  local oldest
  for group, state in pairs(to_table(redis.call("HGETALL", key("listeners")))) do
    local position, seen = string.match(state, "(%S+) (%d+)")
    if now() - tonumber(seen) < context.listener_absence or has_consumer(group) then
      local pending = redis.pcall("XPENDING", key("feed"), group, "-", "+", 1)[1]
      if pending then position = pending[1] end
      if not oldest or before(position, oldest) then oldest = position end
    elseif position == "0-0" then
      -- A listener that never read has no entry whose loss would show it the gap.
      redis.call("HSET", key("listeners"), group, "0-1 " .. seen)
    end
  end
  return oldest
end

-- The last position that is gone is kept, so that a reader whose cursor is older can be told of the gap.
local function trim_before(position)
  local last = position ~= "0-0" and redis.call("XREVRANGE", key("feed"), "(" .. position, "-", "COUNT", 1)[1]
  if not last then return end
  redis.call("HSET", key("dropped"), "feed", last[1])
  redis.call("XTRIM", key("feed"), "MINID", position)
end

-- To find the last entry that goes would be to read them all. The position just before the first that stays will do.
local function trim_to_length(length)
  redis.call("XTRIM", key("feed"), "MAXLEN", whole(length))
  local ms, sequence = string.match(redis.call("XRANGE", key("feed"), "-", "+", "COUNT", 1)[1][1], "(%d+)-(%d+)")
  local last = sequence == "0" and whole(ms - 1) .. "-999999999" or ms .. "-" .. whole(sequence - 1)
  redis.call("HSET", key("dropped"), "feed", last)
end

local function trim_feed()
  local needed, expired = oldest_needed(), whole(math.max(0, now() - context.feed_retention)) .. "-0"
  trim_before(needed and before(needed, expired) and needed or expired)
  local excess = redis.call("XLEN", key("feed")) - context.max_feed_entries
  if excess <= 0 then return false end
  if needed == "0-0" then return false end
  if not needed then
    trim_to_length(context.max_feed_entries)
    return false
  end
  local oldest, more = read_page(key("feed"), "-", "(" .. needed, math.min(excess, PAGE))
  local kept = #oldest > 0 and redis.call("XRANGE", key("feed"), "(" .. oldest[#oldest][1], "+", "COUNT", 1)[1]
  if kept then trim_before(kept[1]) end
  return kept and more and #oldest < excess
end

local function trim_inputs()
  if redis.call("EXISTS", key("inputs")) == 0 then return false end
  local first = redis.call("XRANGE", key("feed"), "-", "+", "COUNT", 1)[1]
  local unused = redis.call("ZRANGEBYSCORE", key("input_uses"), "-inf", first and "(" .. whole(time_of(first[1])) or "+inf", "LIMIT", 0, PAGE)
  if #unused > 0 then
    redis.call("HDEL", key("inputs"), unpack(unused))
    redis.call("ZREM", key("input_uses"), unpack(unused))
  end
  return #unused == PAGE
end

-- Records expire by themselves; the list only lets the oldest go early when there are too many.
local function trim_finished()
  local excess = redis.call("LLEN", key("finished")) - context.max_finished_calls
  local early, done = {}, 0
  for i, line in ipairs(redis.call("LRANGE", key("finished"), 0, 4 * PAGE - 1)) do
    local expires, id = string.match(line, "(%d+) (.*)")
    if tonumber(expires) > now() then
      if i > excess then break end
      early[#early + 1] = id
    end
    done = i
  end
  if done > 0 then redis.call("LTRIM", key("finished"), done, -1) end
  return early, done == 4 * PAGE
end

return each(function()
  local more_feed = trim_feed()
  local early, more_calls = trim_finished()
  return {"ok", early, (trim_inputs() or more_feed or more_calls) and 1 or 0}
end)
