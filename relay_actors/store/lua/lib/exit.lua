--@include log
--@include timeouts
--@include questions
--@include tally
--@include children
--@include unread
--@include usage
-- An agent's end, and what brings it about.

local function deadline_timer(head) return timer("type", "deadline", "agent", head.name, "generation", head.generation) end

local function expiry_timer(name, generation) return timer("type", "expire", "agent", name, "generation", generation) end

local function grace_timer(head) return timer("type", "grace", "agent", head.name, "generation", head.generation) end

-- Closes a page of what a generation that has exited left open.
local function wind_up(effect)
  local head, generation = head_of(effect.agent), effect.generation
  local marks = marks_of(head, generation)
  local tell = marks and teller(head, marks)
  local more = take_open(head.name .. "\t" .. generation .. "\t", function(member)
    local sort, item = string.match(member, "(%a+)\t(.*)")
    local subject, rest = string.match(item, "([^\t]*)\t(.*)")
    if sort == "question" then
      forget_question(item)
    elseif sort == "timer" then
      unschedule(op_timer(head.name, generation, string.sub(item, 17)))
    elseif sort == "undo" then
      emit_json(rest)
    elseif tell then
      tell(subject, rest)
    else
      answer(rest, {code = "not_found", error = no_agent(head.name)[2]})
    end
  end)
  if more then emit({type = "wind_up", agent = head.name, generation = generation}) end
  return OK
end

-- An operation that is over needs no undoing.
local function forget_undo(head, op)
  if not holds(head, "undo") then return end
  local start = section(head.name, head.generation, "undo") .. op
  redis.call("ZREMRANGEBYLEX", key("open"), "[" .. start .. "\t", "(" .. start .. "\n")
end

local EXIT_FIELDS = {"error", "error_type", "traceback", "code", "signal", "by", "waiting_on"}
local WHILE_ALIVE = {"waiting_on", "crashes", "resumed", "nested", "paused", "paused_above", "unfunded", "cancel", "cancel_reason", "cancelled_by", "grace"}

-- Its worker gives the cause "cancelled" once its clean-up has run to its end, well or not.
local function details_of_cancel(head, cause, details)
  local said = {head.cancel_reason}
  if cause ~= "cancelled" then
    said[#said + 1] = "its clean-up was cut short: " .. (details.error or "it was released")
  elseif details.error then
    said[#said + 1] = "its clean-up failed: " .. details.error
  end
  unschedule(grace_timer(head))
  return {error = said[1] and table.concat(said, "; "), error_type = details.error_type, traceback = details.traceback, by = head.cancelled_by}
end

local function exit(head, cause, details)
  -- A function that came to its end before anything was raised in it has ended by itself.
  if head.cancel and cause ~= "completed" and cause ~= "failed" then cause, details = "released", details_of_cancel(head, cause, details) end
  if STOPPED[cause] then details.waiting_on = head.waiting_on end
  local fields = copy_fields({"type", "agent.exited", "cause", cause}, details, EXIT_FIELDS)
  if head.nano_usd then copy_fields(fields, {usage = usage_json(head)}, {"usage"}) end
  set(head, "exit", append(head, fields, true))
  if head.owner then signal(head.owner, "mail", head.name) end
  disown(head)
  enter(head, "exited")
  set(head, "cause", cause)
  for _, field in ipairs(WHILE_ALIVE) do set(head, field, nil) end
  reach_exit(head)
  if head.holds then wind_up({agent = head.name, generation = head.generation}) end
  if cause ~= "released" then tally(cause == "completed" and "agents_completed" or "agents_failed") end

  for _, id in ipairs(lines(head.questions)) do close_question(head, id) end
  for _, channel in ipairs(lines(head.channels)) do
    emit({type = "leave", channel = channel, agent = head.name, generation = head.generation})
  end
  if head.has_children then release_children(head.name, {serial = head.serial, lineage = head.lineage, stopped = STOPPED[cause]}) end
  if head.loose then tell_budgets(head, "delist") end
  if head.mail and head.mail ~= "0" then dead_letter_unread(head, "0-0") end
  for _, op in ipairs(lines(head.timers)) do stop_timer(head, op) end
  if head.deadline then unschedule(deadline_timer(head)) end
  local retention = tonumber(head.retention or context.agent_retention)
  if context.archive then retention = math.min(retention, context.archive.retention) end
  schedule(expiry_timer(head.name, head.generation), retention)
end

local function is_live(head, generation) return head.generation == generation and head.state ~= "exited" end

local function until_deadline(head) return tonumber(head.spawned_at) + tonumber(head.deadline) - now() end

local function start_deadline(head, deadline)
  set(head, "deadline", deadline)
  schedule(deadline_timer(head), until_deadline(head))
end

local function is_overdue(head) return head.deadline and head.state ~= "exited" and until_deadline(head) <= 0 end

local function exit_if_overdue(head)
  if is_overdue(head) then
    exit(head, "deadline", {error = "its deadline of " .. tonumber(head.deadline) / 1000 .. " s passed"})
  end
end

local function spared(head, command)
  if command.spares and head.parent == command.spares then
    return {"conflict", "'" .. head.name .. "' is a child of '" .. head.parent .. "', so a fork of that cannot release or message it"}
  end
end

local function release(command)
  local head = head_of(command.agent)
  if spared(head, command) then return spared(head, command) end
  if head.actor then return {"conflict", "'" .. head.name .. "' is a stateful actor, which never exits"} end
  if not is_live(head, command.generation) then return {"ok", 0} end
  exit(head, "released", {error = command.reason, by = command.by})
  return {"ok", 1}
end

-- With every generation, so that the name is free again.
local function erase(head)
  close_account(head)
  drop_inbox(head)
  redis.call("UNLINK", key("log:" .. head.name), key("past:" .. head.name))
  if head.has_children then release_children(head.name, {serial = head.serial}) end
  clear(head)
end

-- Removes a generation that has been kept long enough; with the last one, the name is free again.
local function expire(command)
  local head = head_of(command.agent)
  local marks = marks_of(head, command.generation)
  if awaits_archive(head, marks) then return OK end
  if head.generation == command.generation then
    if has_loose(head) then -- Its budget must outlast them. The last to exit sends this again.
      set(head, "expired", 1)
      return OK
    end
    leave_to_archive(head, head)
    erase(head)
    return {"ok"}
  end
  leave_to_archive(head, marks)
  redis.call("HDEL", key("past:" .. head.name), command.generation)
  -- A generation that `retry` began still reads its predecessors' steps.
  if marks and not (head.kept_from and before(head.kept_from, marks.exit)) then
    redis.call("XTRIM", key("log:" .. head.name), "MINID", marks.exit)
  end
  return {"ok"}
end
