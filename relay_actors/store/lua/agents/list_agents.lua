-- Read a page of the agents that are in every one of some sections of the index.
-- Command  reads.ListAgents
-- Reply    what follows the section in each member found; the same for the last member read, if there may be more

-- A section ends in a tab, and a newline is the next byte.
local function end_of(section) return "(" .. string.sub(section, 1, -2) .. "\n" end

-- Every section is in the order of names, so a listing can go on through whichever is now the smallest.
local function smallest(sections, after)
  local best, least
  for _, section in ipairs(sections) do
    local size = redis.call("ZLEXCOUNT", key("agents"), "(" .. section .. after, end_of(section))
    if not least or size < least then best, least = section, size end
  end
  return best
end

local function in_all(sections, rest)
  for _, section in ipairs(sections) do
    if not redis.call("ZSCORE", key("agents"), section .. rest) then return false end
  end
  return true
end

return each(function(command)
  local section, found, rest = smallest(command.sections, command.after), {}, nil
  local members = redis.call("ZRANGEBYLEX", key("agents"), "(" .. section .. command.after, end_of(section), "LIMIT", 0, PAGE)
  for _, member in ipairs(members) do
    rest = string.sub(member, #section + 1)
    if in_all(command.sections, rest) then found[#found + 1] = rest end
    if #found == command.count then return {"ok", found, rest} end
  end
  return {"ok", found, #members == PAGE and rest or ""}
end)
