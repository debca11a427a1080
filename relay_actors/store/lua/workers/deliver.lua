--@include invoke
--@include cancel
--@include watch
--@include messages
--@include control
--@include budgets
--@include turns
--@include schedules
-- Carry out an effect from an outbox, or a timer that is due.
-- Command  effects.Deliver
-- Reply    if an earlier entry of that outbox has not come: the last that has
-- Events   those of the effect

local function effect_of(command)
  command.decoded = command.decoded or cjson.decode(command.effect)
  return command.decoded
end

local function timeout(effect)
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then time_out(head, effect.op) end
  return OK
end

local function outcome(effect)
  if effect.child then redis.call("ZREM", key("children:" .. effect.agent), effect.child) end
  local head = head_of(effect.agent)
  if effect.child and head.cancel then raise_if_alone(head) end
  if effect.op == "" then return OK end -- It told only that a cancelled child has gone.
  if is_live(head, effect.generation) then
    forget_undo(head, effect.op)
    fire_timers_due_by(head, effect.at)
    post_outcome(head, effect.op, effect.outcome, effect.quiet)
  elseif head.generation == effect.generation and head.cause ~= "completed" then
    post_outcome(head, effect.op, effect.outcome, true) -- for a retry, which then need not do that work again
  end
  return {"ok"}
end

local transitions = {
  invoke = invoke, due = due, cancel = cancel, cancel_unstarted = cancel_unstarted, acknowledge = acknowledge,
  abandon = abandon, tell_callers = tell_callers, tell = tell_next_page, wind_up = wind_up, unread = dead_letter_next_page,
  spawn = spawn, release = release, expire = expire, watch = watch, unwatch = unwatch,
  send = send, mail = mail, join = join, leave = leave, joined = joined,
  outcome = outcome, timeout = timeout, stop_turn = stop_turn, run_ended = run_ended,
  deadline = function(effect) return {"ok", exit_if_overdue(head_of(effect.agent))} end,
  orphans = release_next_page, adopt = adopt,
  pause = pause, pause_above = pause_above, cancel_agent = cancel_agent, pass_down = pass_next_page, grace = end_grace,
  spend = deliver_charge, enlist = enlist, delist = delist, stop_loose = stop_loose, overspent = overspent,
  fund = fund, fund_loose = fund_loose,
}

-- An agent that started the effect hears how it went; a refusal that nobody waits for is a dead letter.
local function report(effect, reply)
  local address = effect.reply_to or effect.waiter
  if reply[1] ~= "ok" then
    local failure = {code = reply[1], error = reply[2]}
    if address then answer(address, failure) end
    if not address or tick_at(address) then
      local recipient = effect.type == "mail" and effect.agent or effect.to
      local owner = recipient and declared[prefix .. "agent:" .. recipient] and head_of(recipient)
      dead_letter("effect", effect.action or effect.to or effect.agent, failure, effect, owner)
    end
    if effect.ending_to then answer(effect.ending_to .. "\t" .. effect.agent .. "\t" .. effect.generation, failure, true) end
  elseif effect.reply_to then
    if effect.type == "invoke" then reply[3] = effect.call end
    answer(effect.reply_to, {value = cjson.encode(reply)})
  elseif effect.type == "watch" and reply[2] then
    answer(effect.waiter, {value = reply[2]})
  end
end

-- `at` is when the effect was committed, which is what counts against a timeout.
local function carry_out(command, at)
  local effect = effect_of(command)
  effect.at, effect.message = at, effect.message or command.body and cjson.decode(command.body)
  if effect.type == "send" then effect.remember = effect.remember or REPEATS_MS end
  local reply = attempt(transitions[effect.type], effect)
  effect.at = nil
  report(effect, reply)
end

local function report_gap(command)
  local lost = "shard " .. context.shard .. " has lost effects from the outbox " .. command.source .. ", which no longer has them"
  dead_letter("gap", "outbox " .. command.source, {code = "gap", error = lost}, {position = command.position})
  return OK
end

do
  local missing_for = missing_key
  missing_key = function(command) return command.effect and missing_for(effect_of(command)) end
end

-- While an old primary and its successor both take writes, the entries of the one that loses can move the position
-- past those of the other. So the latest are also known one by one.
local RECENT_MS = math.min(60000, context.call_retention, context.agent_retention)
local recent = {}

local function is_new(command, delivered)
  if before(delivered, command.position) then return true end
  if not command.digest or time_of(command.position) < now() - RECENT_MS then return false end
  local known = key("recent:", command.source)
  if recent[known] and recent[known][command.digest] then return false end
  return redis.call("EXISTS", known) == 1 and not redis.call("ZSCORE", known, command.digest)
end

finally(function()
  for known, times in pairs(recent) do
    local flat = {}
    for digest, time in pairs(times) do flat[#flat + 1], flat[#flat + 2] = whole(time), digest end
    redis.call("ZADD", known, unpack(flat))
    redis.call("ZREMRANGEBYSCORE", known, "-inf", "(" .. whole(now() - RECENT_MS))
    redis.call("PEXPIRE", known, whole(RECENT_MS))
  end
end)

-- Each outbox is delivered in order, so one position for each tells what has been: any number of workers is safe.
return each(function(command)
  if not command.source then
    if redis.call("ZSCORE", key("timers"), command.effect) then carry_out(command, now()) end
    unschedule(command.effect)
    return OK
  end
  local delivered = redis.call("HGET", key("delivered"), command.source) or "0-0"
  if command.previous and before(delivered, command.previous) then return {"ok", delivered} end
  if not (command.position and is_new(command, delivered)) then return OK end
  if before(delivered, command.position) then redis.call("HSET", key("delivered"), command.source, command.position) end
  if not command.effect then return report_gap(command) end
  local known = key("recent:", command.source)
  recent[known] = recent[known] or {}
  recent[known][command.digest] = time_of(command.position)
  carry_out(command, time_of(command.position))
  return OK
end)
