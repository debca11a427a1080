--@include heads
-- Open questions: `questions` orders them, `asked` holds them, and a head lists its own so that its exit closes them.

local function open_question(head, question)
  question.agent, question.kind, question.asked_at = head.name, head.kind, whole(now())
  question.expires_at = question.timeout and whole(now() + question.timeout)
  redis.call("HSET", key("asked"), question.id, cjson.encode(question))
  redis.call("ZADD", key("questions"), question.asked_at, question.id)
  set(head, "questions", with_line(head.questions, question.id))
end

local function close_question(head, id)
  redis.call("HDEL", key("asked"), id)
  redis.call("ZREM", key("questions"), id)
  set(head, "questions", without_line(head.questions, id))
end
