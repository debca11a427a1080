--@include open
-- Open questions: `questions` orders them, `asked` holds them, and `open` lists each agent's so that its exit closes them.

local function open_question(head, question)
  question.agent, question.kind, question.asked_at = head.name, head.kind, whole(now())
  question.tenant, question.labels = head.tenant, head.labels
  question.expires_at = question.timeout and whole(now() + question.timeout)
  redis.call("HSET", key("asked"), question.id, cjson.encode(question))
  redis.call("ZADD", key("questions"), question.asked_at, question.id)
  add_open(head, "question", question.id)
end

local function forget_question(id)
  redis.call("HDEL", key("asked"), id)
  redis.call("ZREM", key("questions"), id)
end

local function close_question(head, id)
  forget_question(id)
  remove_open(head, "question", id)
  if head.questions then set(head, "questions", without_line(head.questions, id)) end -- Format 1 listed them in the head.
end
