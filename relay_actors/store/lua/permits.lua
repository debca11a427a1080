--@include leases
-- Set how many permits of a limit a worker holds, and take more if there are any.
-- The count is absolute, so a command that comes twice holds no more; a revoked worker's count is dropped.
-- Command  workers.Permits
-- Reply    permits granted; their stamp; ms until the rate allows another, or 0

local function free_permits(command, permits)
  local free = command.concurrency - command.held
  for worker, count in pairs(to_table(redis.call("HGETALL", permits))) do
    if not holds_lease(worker) then
      redis.call("HDEL", permits, worker)
    elseif worker ~= command.worker then
      free = free - tonumber(count)
    end
  end
  return free
end

local function time_in(stamp) return tonumber(string.match(stamp, "%d+")) end

-- `starts:NAME` has one stamp for each start in the window, so no window ever holds more than the rate.
local function free_starts(command, starts)
  local old = 0
  for _, stamp in ipairs(redis.call("LRANGE", starts, 0, PAGE - 1)) do
    if time_in(stamp) + command.window > now() then break end
    old = old + 1
  end
  if old > 0 then redis.call("LTRIM", starts, old, -1) end
  local free = command.rate - redis.call("LLEN", starts)
  return free, free > 0 and 0 or math.max(1, time_in(redis.call("LINDEX", starts, 0)) + command.window - now())
end

return each(function(command)
  if not holds_lease(command.worker) then return LOST end
  local permits, starts = key("permits:" .. command.limit), key("starts:" .. command.limit)
  for stamp, count in pairs(command.unused or {}) do redis.call("LREM", starts, -count, stamp) end

  local granted, stamp, wait = command.wanted, whole(now()) .. " " .. command.tag, 0
  if command.concurrency and granted > 0 then granted = math.max(0, math.min(granted, free_permits(command, permits))) end
  if command.rate and granted > 0 then
    local free
    free, wait = free_starts(command, starts)
    granted = math.max(0, math.min(granted, free))
    for _ = 1, granted do redis.call("RPUSH", starts, stamp) end
    redis.call("PEXPIRE", starts, command.window)
  end
  if command.concurrency then
    store_field(permits, command.worker, command.held + granted > 0 and whole(command.held + granted))
  end
  if command.freed then redis.call("PUBLISH", context.channel .. "limit:" .. command.limit, "") end
  return {"ok", granted, stamp, wait}
end)
