--@include heads
-- Read one question, the open ones of an agent, or a page of all the open ones, oldest first.
-- Command  messaging.ReadQuestions
-- Reply    questions as JSON; the time

-- Questions close while a client pages, so it names the last one it saw. If that has closed, the page begins
-- with the others of that millisecond.
local function page_after(command)
  local questions, from = key("questions"), 0
  if command.after then
    local rank = redis.call("ZRANK", questions, command.after[1])
    from = rank and rank + 1 or redis.call("ZCOUNT", questions, "-inf", "(" .. command.after[2])
  end
  return redis.call("ZRANGE", questions, from, from + PAGE - 1)
end

return each(function(command)
  if command.question then
    local found = redis.call("HGET", key("asked"), command.question) or redis.call("GET", key("answered:" .. command.question))
    return {"ok", {found or nil}}
  end
  local ids = command.agent and lines(head_of(command.agent).questions) or page_after(command)
  local found = {}
  for i, id in ipairs(ids) do found[i] = redis.call("HGET", key("asked"), id) end
  return {"ok", found, whole(now())}
end)
