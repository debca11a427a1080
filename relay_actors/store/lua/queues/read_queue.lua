--@include queues
-- Count what a queue holds, or what one tenant has waiting in it.
-- Command  reads.ReadQueue
-- Reply    its length; how many of its entries workers hold; how many wait for a limit; the age in milliseconds of the
--          oldest that waits for nothing else; how many lines take turns

-- Of the lines whose turns come next.
local function oldest_in_line(queue, turns)
  local oldest, from, to = now(), band_range(0, 2)
  for _, name in ipairs(redis.call("ZRANGEBYSCORE", turns, from, to, "LIMIT", 0, 64)) do
    local first = members_from(queue .. string.match(name, "\t.*") .. "\t", 1)[1]
    if first then oldest = math.min(oldest, tonumber(string.match(first, "(%d+)-%d+$"))) end
  end
  return now() - oldest
end

local function throttled(queue, turns)
  local count, from, to = count_from(queue .. "\t") - count_from(queue .. "\t\t"), band_range(HOLDS)
  for _, name in ipairs(redis.call("ZRANGEBYSCORE", turns, from, to, "LIMIT", 0, PAGE)) do
    local tenant = string.match(name, "^hold\t\t(.*)")
    if tenant then count = count + count_from(lines_of(queue, "", tenant)) end
  end
  return count
end

return each(function(command)
  local queue, turns = command.queue, key("turns:", command.queue)
  if command.tenant then
    return {"ok", count_from(lines_of(queue, "", command.tenant)) + count_from(lines_of(queue, NEW, command.tenant))}
  end
  local length, held, lag = queue_counts(queue)
  if redis.call("EXISTS", turns) == 0 then return {"ok", length, held, 0, lag} end
  local aside = math.min(throttled(queue, turns), length - held)
  return {"ok", length, held, aside, math.max(lag, oldest_in_line(queue, turns)), redis.call("ZCOUNT", turns, band_range(0, 2))}
end)
