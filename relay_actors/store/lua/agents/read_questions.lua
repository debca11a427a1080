--@include open
-- Read one question, or a page of the open ones: of an agent, or all, oldest first.
-- Command  messaging.ReadQuestions
-- Reply    questions as JSON; the time; if there may be more, the time and the id of the last that was read

-- Questions close while a client pages, so it names the last one it saw. If that has closed, the page begins
-- with the others of that millisecond.
local function oldest_after(after)
  local questions, from = key("questions"), 0
  if after then
    local rank = redis.call("ZRANK", questions, after[2])
    from = rank and rank + 1 or redis.call("ZCOUNT", questions, "-inf", "(" .. after[1])
  end
  return redis.call("ZRANGE", questions, from, from + PAGE - 1)
end

local function asked_by(head, after)
  if not head.generation then return NONE end
  local ids = open_items(section(head.name, head.generation, "question"), after)
  for _, id in ipairs(lines(head.questions)) do
    if not after or id > after then ids[#ids + 1] = id end
  end
  if head.questions then table.sort(ids) end
  return ids
end

local function if_wanted(command, text)
  local tenant = confined_to or command.tenant
  replied = replied + #(text or "")
  if not text or (tenant and cjson.decode(text).tenant ~= tenant) then return nil end
  -- A reference to a large payload counts as what its reader will get: see store/archive/references.py.
  for size in string.gmatch(text, "relay:%w+:%x+:(%d+)") do replied = replied + tonumber(size) end
  return text
end

return each(function(command)
  if command.question then
    local found = redis.call("HGET", key("asked"), command.question) or redis.call("GET", key("answered:" .. command.question))
    return {"ok", {if_wanted(command, found)}}
  end
  local after, found = command.after, {}
  local ids = command.agent and asked_by(head_of(command.agent), after and after[2]) or oldest_after(after)
  for i, id in ipairs(ids) do
    local text = redis.call("HGET", key("asked"), id)
    found[#found + 1] = if_wanted(command, text)
    if i == PAGE or replied >= BUDGET then return {"ok", found, whole(now()), {cjson.decode(text).asked_at, id}} end
  end
  return {"ok", found, whole(now())}
end)
