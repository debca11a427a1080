--@include waitlist
--@include tokens
-- Reserve tokens of a limit, all or none, and correct earlier reservations by what was used.
-- Command  limits.Tokens
-- Reply    tokens granted; if none, ms until the oldest leave the window

local function count(window, member, time)
  if redis.call("ZADD", window, "NX", time, member) == 1 then redis.call("ZINCRBY", window, whole(-tokens_of(member)), "sum") end
end

local function correct(window, command)
  for tag, kept in pairs(command.kept or NONE) do
    local began = redis.call("ZSCORE", window, tag)
    if began then
      redis.call("ZREM", window, tag)
      redis.call("ZINCRBY", window, whole(tokens_of(tag)), "sum")
      if kept > 0 then count(window, tag .. ":" .. whole(kept), began) end
    end
  end
  for _, tag in ipairs(command.added or NONE) do count(window, tag, whole(now())) end
end

-- Gives whether more may be left.
local function trim(window, length)
  local members, tokens = past_window(window, length)
  if #members == 0 then return false end
  redis.call("ZREM", window, unpack(members))
  redis.call("ZINCRBY", window, whole(tokens), "sum")
  return #members == PAGE
end

return each(function(command)
  local limit = "tokens:" .. command.limit
  local window, wanted = key(limit), command.wanted or 0
  correct(window, command)
  local is_behind = trim(window, command.window)

  -- A request that is larger than the whole limit goes once the window is empty, or it would never go.
  local function count_free()
    local sum = sum_in(window)
    return (sum + wanted <= command.capacity or sum <= 0 and command.capacity > 0) and 1 or 0
  end
  local has_lease = holds_lease(command.worker)
  local is_granted = has_lease and (redis.call("ZSCORE", window, command.tag) or share(limit, command, count_free) > 0)
  if is_granted then count(window, command.tag, whole(now())) end
  if is_granted or command.added then
    redis.call("PEXPIRE", window, whole(command.window))
    note_use(limit, whole(now() + command.window))
  end
  -- Only the first in line may go, so the next has to hear that it is now first.
  if command.kept or is_granted and redis.call("EXISTS", key("line:", limit)) == 1 then announce(limit) end
  if not has_lease then return LOST end
  if is_granted then return {"ok", wanted, 0} end
  local oldest = redis.call("ZRANGEBYSCORE", window, "(0", "+inf", "WITHSCORES", "LIMIT", 0, 1)[2]
  return {"ok", 0, is_behind and 1 or tonumber(oldest or now()) + command.window - now()}
end)
