-- How many calls and agents ended in each minute of the last hour, and how.

local KEPT_MINUTES = 60

local function forget_before(minute)
  for _, field in ipairs(redis.call("HKEYS", key("tally"))) do
    if tonumber(string.match(field, "%d+")) < minute then redis.call("HDEL", key("tally"), field) end
  end
end

local function save_tally(tallied)
  local minute = math.floor(now() / 60000)
  for what, count in pairs(tallied) do
    if redis.call("HINCRBY", key("tally"), minute .. " " .. what, count) == count then
      forget_before(minute - KEPT_MINUTES)
      redis.call("PEXPIRE", key("tally"), KEPT_MINUTES * 60000)
    end
  end
end

local tallied = deferred(save_tally)

local function tally(what) tallied[what] = (tallied[what] or 0) + 1 end
