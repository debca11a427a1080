--@include leases
-- The workers that wait for a limit. One permit is kept for each that came earlier, or the worker that
-- is quickest to ask would get them all.

-- A waiting worker asks again every second, so a turn that is older than this has been abandoned.
local TURN_KEPT_MS = 3000

-- The name of a tenant's own share of a limit has the tenant after a tab.
local function announce(limit)
  local name, tenant = string.match(limit, "([^\t]*)(.*)")
  redis.call("PUBLISH", context.channel .. name, tenant)
end

-- `counted:NAME` has each tenant's share that is in use, until the time given, so that they can be listed.
local function note_use(limit, last)
  local family, name, tenant = string.match(limit, "(%a+):([^\t]*)\t(.*)")
  if not family then return end
  local counted = key("counted:", name)
  redis.call("ZADD", counted, last, family .. "\t" .. tenant)
  redis.call("ZREMRANGEBYSCORE", counted, "-inf", whole(now()))
end

-- How many workers are ahead of this one, and since when it has waited.
local function place_in(line, command)
  local since = {}
  for worker, turn in pairs(to_table(redis.call("HGETALL", line))) do
    local came, asked = string.match(turn, "(%d+) (%d+)")
    if now() - tonumber(asked) < TURN_KEPT_MS and holds_lease(worker) then
      since[worker] = tonumber(came)
    else
      redis.call("HDEL", line, worker)
    end
  end
  local ahead, own = 0, command.in_line and since[command.worker]
  for worker, came in pairs(since) do
    if not own or came < own or (came == own and worker < command.worker) then ahead = ahead + 1 end
  end
  return ahead, own or now()
end

-- How many the command gets of what `count_free()` says there is. `limit` is the name of the limit's key.
local function share(limit, command, count_free)
  local line = key("line:" .. limit)
  if command.leaving and redis.call("HDEL", line, command.worker) == 1 then announce(limit) end
  if not command.wanted then return 0 end
  local ahead, since = place_in(line, command)
  local granted = math.max(0, math.min(command.wanted, count_free() - ahead))
  if command.in_line then
    store_field(line, command.worker, granted == 0 and whole(since) .. " " .. whole(now()))
    redis.call("PEXPIRE", line, TURN_KEPT_MS)
  end
  return granted
end
