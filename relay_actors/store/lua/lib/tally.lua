-- How many calls and agents ended in each minute of the last hour, and how.

local KEPT_MINUTES = 60

local tallied = {}

local function tally(what) tallied[what] = (tallied[what] or 0) + 1 end

local function forget_before(minute)
  for _, field in ipairs(redis.call("HKEYS", key("tally"))) do
    if tonumber(string.match(field, "%d+")) < minute then redis.call("HDEL", key("tally"), field) end
  end
end

finally(function()
  for what, count in pairs(tallied) do
    local minute = math.floor(now() / 60000)
    if redis.call("HINCRBY", key("tally"), minute .. " " .. what, count) == count then
      forget_before(minute - KEPT_MINUTES)
      redis.call("PEXPIRE", key("tally"), KEPT_MINUTES * 60000)
    end
  end
end)
