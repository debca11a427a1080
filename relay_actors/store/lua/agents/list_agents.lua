--@include sections
-- Read a page of the agents that are in every one of some sections of the index.
-- Command  index.ListAgents
-- Reply    what follows the section in each member found; the same for the last member read, if there may be more

local function in_all(sections, rest, known)
  for _, section in ipairs(sections) do
    if section ~= known and not redis.call("ZSCORE", key("agents"), section .. rest) then return false end
  end
  return true
end

local function select_from(members, section, command, accepts)
  local found, rest = {}, nil
  for _, member in ipairs(members) do
    rest = string.sub(member, #section + 1)
    if accepts(rest) then found[#found + 1] = rest end
    if #found == command.count then return {"ok", found, rest} end
  end
  return {"ok", found, #members == PAGE and rest or ""}
end

local function page_between(from, to, count) return redis.call("ZRANGEBYLEX", key("agents"), from, to, "LIMIT", 0, count) end

-- Every agent has a kind, so with no other section this reads the names with the prefix in one kind after another.
local function kind_by_kind(command)
  local first = page_between("(kind\t" .. (command.after or ""), "(kind\n", 1)[1]
  if not first then return {"ok", NONE, ""} end
  local kind = string.match(first, "\t(.*\t)")
  local from, to = named_range("kind\t" .. kind, command)
  if #page_between("[" .. first, from, 1) == 0 then from = "[" .. first end
  local reply = select_from(page_between(from, to, PAGE), "kind\t", command, function() return true end)
  if reply[3] == "" then reply[3] = kind .. "\244\143\191\191" end -- After the last character that there is
  return reply
end

local function by_name(command)
  if #command.named == 0 and command.prefix ~= "" then return kind_by_kind(command) end
  local section = #command.named == 0 and "kind\t" or smallest(command.named, named_range, command)
  local from, to = named_range(section, command, command.after)
  return select_from(page_between(from, to, PAGE), section, command, function(name) return in_all(command.named, name, section) end)
end

local function newest_first(command)
  local section = #command.timed == 1 and command.timed[1] or smallest(command.timed, timed_range, command)
  local from, to = timed_range(section, command, command.after)
  return select_from(redis.call("ZREVRANGEBYLEX", key("agents"), to, from, "LIMIT", 0, PAGE), section, command, function(rest)
    local name = string.match(rest, "\t(.*)")
    return string.sub(name, 1, #command.prefix) == command.prefix and in_all(command.timed, rest, section) and in_all(command.named, name)
  end)
end

return each(function(command) return (command.newest and newest_first or by_name)(command) end)
