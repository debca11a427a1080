-- Reactions to a channel's messages. `reactions:#CHANNEL` is in the order of the history, so both are trimmed as one.

-- What the members for the message at that position begin with. The emoji and a name follow, parted by tabs.
local function reactions_to(position)
  local time, sequence = string.match(position, "(%d+)-(%d+)")
  return string.format("%016.0f-%010.0f", tonumber(time), tonumber(sequence))
end

local function trim_reactions(channel)
  local reactions = key("reactions:", channel)
  if redis.call("EXISTS", reactions) == 0 then return end
  local oldest = redis.call("XRANGE", key("channel:", channel), "-", "+", "COUNT", 1)[1]
  redis.call("ZREMRANGEBYLEX", reactions, "-", oldest and "(" .. reactions_to(oldest[1]) or "+")
end
