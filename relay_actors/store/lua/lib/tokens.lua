-- The window of a limit on tokens.
--
-- `tokens:NAME` has a member for each request, which ends with its tokens and is scored by the time at which it began.
-- The member "sum" is scored by minus their sum, which keeps it out of every range of times.

local function tokens_of(member) return tonumber(string.match(member, "%d+$")) end

local function sum_in(window) return 0 - tonumber(redis.call("ZSCORE", window, "sum") or 0) end

-- A page of the members that are older than `length` ms, and their tokens.
local function past_window(window, length)
  local members, tokens = redis.call("ZRANGEBYSCORE", window, "(0", whole(now() - length), "LIMIT", 0, PAGE), 0
  for _, member in ipairs(members) do tokens = tokens + tokens_of(member) end
  return members, tokens
end
