-- Crashes are counted apart from errors. Work that was running in two is a suspect. Workers start suspects one at a
-- time and note the latest in `trials`, so that a poison message takes the blame and its neighbours do not.

-- A suspect is "alone" if its worker runs nothing else. One that is never alone is given up only after many crashes.
local POISON_ALONE, POISON_ANYWAY = 5, 12

-- Gives the new count, and whether to give the work up.
local function count_crash(queue, entry, crashes)
  crashes = tonumber(crashes or 0)
  if crashes < SUSPECT then return crashes + 1, false end
  local suspect = queue .. "\t" .. entry
  local ran = redis.call("HGET", key("trials"), suspect)
  if not ran then return crashes, false end
  redis.call("HDEL", key("trials"), suspect)
  crashes = crashes + 1
  return crashes, crashes >= (ran == "alone" and POISON_ALONE or POISON_ANYWAY)
end

local function crashed(what, crashes)
  return {code = "crashed", error = what .. " was running when its worker died, " .. crashes .. " times"}
end
