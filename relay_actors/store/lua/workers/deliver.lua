--@include invoke
--@include cancel
--@include watch
--@include messages
-- Carry out an effect from an outbox, or a timer that is due.
-- Command  effects.Deliver
-- Events   those of the effect

local function outcome(effect)
  if effect.child then redis.call("ZREM", key("children:" .. effect.agent), effect.child) end
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then
    if effect.type == "timeout" then stop_timer(head, effect.op) end
    post_outcome(head, effect.op, effect.outcome or {code = "timed_out"}, effect.quiet)
  elseif head.generation == effect.generation and head.cause ~= "completed" and effect.outcome then
    post_outcome(head, effect.op, effect.outcome, true) -- for a retry, which then need not do that work again
  end
  return {"ok"}
end

local transitions = {
  invoke = invoke, due = due, cancel = cancel, cancel_unstarted = cancel_unstarted, acknowledge = acknowledge,
  spawn = spawn, release = release, expire = expire, watch = watch, unwatch = unwatch,
  send = send, mail = mail, join = join, leave = leave, joined = joined,
  outcome = outcome, timeout = outcome,
  deadline = function(effect) return {"ok", exit_if_overdue(head_of(effect.agent))} end,
  orphans = release_next_page, adopt = adopt,
  spend = function(effect)
    local head = head_of(effect.agent)
    return {"ok", head.lineage == effect.lineage and spend(head, effect.usage) or nil}
  end,
}

-- An agent that started the effect hears how it went; a refusal that nobody waits for is a dead letter.
local function report(effect, reply)
  local address = effect.reply_to or effect.waiter
  if reply[1] ~= "ok" then
    local failure = {code = reply[1], error = reply[2]}
    if address then answer(address, failure) else dead_letter("effect", effect.action or effect.to or effect.agent, failure, effect) end
    if effect.ending_to then answer(effect.ending_to .. "\t" .. effect.agent .. "\t" .. effect.generation, failure, true) end
  elseif effect.reply_to then
    if effect.type == "invoke" then reply[3] = effect.call end
    answer(effect.reply_to, {value = cjson.encode(reply)})
  elseif effect.type == "watch" and reply[2] then
    answer(effect.waiter, {value = reply[2]})
  end
end

-- Each outbox is delivered in order, so one position for each tells what has been: any number of workers is safe.
local function is_new(command)
  if not command.position then return redis.call("ZREM", key("timers"), command.effect) == 1 end
  local delivered = redis.call("HGET", key("delivered"), command.source) or "0-0"
  if command.previous and before(delivered, command.previous) then error("the effect before this one has not come") end
  if not before(delivered, command.position) then return false end
  redis.call("HSET", key("delivered"), command.source, command.position)
  return true
end

return each(function(command)
  local effect = cjson.decode(command.effect)
  if is_new(command) then report(effect, attempt(transitions[effect.type], effect)) end
  return OK
end)
