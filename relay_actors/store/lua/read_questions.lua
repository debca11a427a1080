-- Read one question, or a page of the open ones, oldest first.
-- Command  messaging.ReadQuestions
-- Reply    questions as JSON

return each(function(command)
  if command.question then
    local found = redis.call("HGET", key("asked"), command.question) or redis.call("GET", key("answered:" .. command.question))
    return {"ok", {found or nil}}
  end
  local ids = redis.call("ZRANGE", key("questions"), command.offset, command.offset + PAGE - 1)
  return {"ok", #ids > 0 and redis.call("HMGET", key("asked"), unpack(ids)) or {}, whole(now())}
end)
