-- Ranges of the index of agents, whose members heads.lua describes.

-- No text has this byte, so it sorts after all that begin as what comes before it.
local LAST = string.char(255)

local function named_range(section, command, after)
  return after and "(" .. section .. after or "[" .. section .. command.prefix, "(" .. section .. command.prefix .. LAST
end

local function timed_range(section, command, after)
  return "[" .. section .. command.since, "(" .. section .. (after or command["until"])
end

-- Sections of one sort are in the same order, so a listing can go on through whichever is now the smallest.
local function smallest(sections, range, command)
  local best, least
  for _, section in ipairs(sections) do
    local size = redis.call("ZLEXCOUNT", key("agents"), range(section, command, command.after))
    if not least or size < least then best, least = section, size end
  end
  return best, least
end
