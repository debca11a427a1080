--@include exit
-- Answer a question. The first answer wins.
-- Command  messaging.Answer
-- Events   question.answered

return each(function(command)
  local earlier = redis.call("GET", key("answered:" .. command.question))
  if earlier then
    earlier = cjson.decode(earlier)
    if earlier.token == command.token then return {"ok"} end
    return {"conflict", "the question " .. command.question .. " was already answered, by " .. earlier.by}
  end
  local question = redis.call("HGET", key("asked"), command.question)
  question = question and cjson.decode(question)
  -- Its timer is due at the same moment, so an answer that is taken is in the inbox ahead of the timeout.
  if not question or (question.expires_at and now() >= tonumber(question.expires_at)) then
    return {"not_found", "the question " .. command.question .. " has expired, or was withdrawn"}
  end

  local head = head_of(question.agent)
  close_question(head, question.id)
  question.by, question.token = command.by, command.token
  redis.call("SET", key("answered:" .. question.id), cjson.encode(question), "PX", whole(context.agent_retention))
  append(head, {"type", "question.answered", "question_id", question.id, "answer", command.value, "by", command.by, "op", question.op}, true)
  post_outcome(head, question.op, {value = command.value})
  return {"ok"}
end)
