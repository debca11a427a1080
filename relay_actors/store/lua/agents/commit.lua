--@include leases
--@include budgets
--@include calls
--@include control
--@include turns
--@include offers
-- Record all that an agent or an actor has done since its last commit, or none of it.
-- Command  ownership.Commit
-- Reply    nothing if there is no news; otherwise the agent's state, a page of its inbox, and what holds it
-- Events   those in the command; agent.idle; agent.exited; the ends of an actor's calls

-- The records of the calls that an actor answers, or nil if one was cancelled meanwhile: its turn must not count.
local function records_of(turns)
  local records = {}
  for i, turn in ipairs(turns) do
    records[i] = load_call(turn.call)
    if not records[i] or records[i].entry ~= turn.entry then return nil end
  end
  return records
end

local function record_turns(head, commit, records)
  for i, turn in ipairs(commit.turns or NONE) do
    if turn.progress then
      publish_progress(turn, "inbox:" .. head.name, turn.entry)
    else
      conclude(turn, records[i], turn.outcome, turn.retention)
      set(head, "poisoned", nil)
    end
  end
  if commit.snapshot then
    supersede(head)
    redis.call("HSET", key("snapshot:" .. head.name), "version", commit.snapshot.version, "position", head.last, "state", commit.snapshot.state)
  end
end

local function record(head, commit)
  for _, entry in ipairs(commit.entries or NONE) do
    local position = append(head, entry.fields, entry.public)
    if head.cancel then note_clean_up(head, entry.fields) end
    if entry.fields[2] == "agent.blocked" then
      set(head, "disputed", field_in(entry.fields, "record") and "1")
    elseif entry.fields[2] == "agent.continued" then
      supersede(head)
      set(head, "replay_from", position)
      set(head, "lap", tonumber(head.lap or 0) + 1)
      set(head, "kept_from", nil)
      set(head, "raw", nil)
      set(head, "format", FORMAT)
    end
  end
  for _, position in ipairs(commit.taken or NONE) do redis.call("XDEL", key("inbox:" .. head.name), position) end
  if commit.mail_taken then count_mail(head, -commit.mail_taken) end
  for _, child in ipairs(commit.children or NONE) do
    redis.call("ZADD", key("children:" .. head.name), head.serial, table.concat(child, "\t"))
    set(head, "has_children", 1)
  end
  for _, effect in ipairs(commit.effects or NONE) do
    -- Whoever waits for this agent waits, through it, for what it starts.
    emit_json(head.nested and '{"nested":"1",' .. string.sub(effect, 2) or effect)
  end
  for _, child in ipairs(is_paused(head) and commit.children or NONE) do pass_down(head, table.concat(child, "\t")) end
  for _, question in ipairs(commit.questions or NONE) do open_question(head, question) end
  for _, id in ipairs(commit.closed or NONE) do close_question(head, id) end
  for op, delay in pairs(commit.timers or NONE) do start_timer(head, op, delay) end
  for _, op in ipairs(commit.stopped or NONE) do stop_timer(head, op) end
  for op, effect in pairs(commit.undo or NONE) do
    if effect == "" then forget_undo(head, op) else add_open(head, "undo", op .. "\t" .. effect) end
  end
  -- Work that got somewhere is no poison, whatever it was near before.
  if commit.advanced then set(head, "crashes", nil) end
  if head.joining then set(head, "joining", nil) end
  if commit.chat_turn then enter_turn(head, commit.chat_turn) end
  if commit.headers then set(head, "headers", commit.headers) end
  if commit.usage then
    file_usage(head, commit)
    spend(head, {usage = commit.usage})
  end
  if commit.charge then
    file_usage(head, commit.charge)
    set(head, "charged", commit.charge.id)
    spend(head, commit.charge)
  end
end

local function become_idle(head)
  if head.idle then return end
  set(head, "idle", now())
  if not head.actor then append(head, copy_fields({"type", "agent.idle"}, head, {"waiting_on"}), true) end
  reach(head, "idle")
end

-- Gives the state that the agent is now in. Parking is refused if the inbox has more than its worker has seen.
local function settle(head, commit)
  local state = commit.state
  set(head, "waiting_on", commit.waiting_on)
  if state == "parked" and (head.inbox or "0-0") ~= commit.seen then state = "queued" end

  if state == "queued" and commit.disown then
    set(head, "resumed", commit.handover and "handover")
    make_ready(head, commit.handover and RETURNED, (head.inbox or "0-0") == commit.seen and commit.section or nil)
    return state
  end
  enter(head, state)
  if state == "parked" and commit.idle then become_idle(head) else set(head, "idle", nil) end
  if commit.disown then disown(head) end
  return state
end

return each(function(commit)
  local head = head_of(commit.agent)
  if not holds_lease(commit.worker) or head.owner ~= commit.worker or head.entry ~= commit.entry then return LOST end

  -- Commits are numbered: one that comes twice is recorded once, and a gap means that a failover lost one.
  local recorded = tonumber(head.commits)
  if commit.number == recorded + 1 then
    local records = commit.turns and records_of(commit.turns)
    if commit.turns and not records then return LOST end
    set(head, "commits", commit.number)
    record(head, commit)
    record_turns(head, commit, records)
  elseif commit.number ~= recorded then
    return LOST
  end

  if commit.exit then
    set(head, "owner", nil) -- An exit sends the owner a hint, which this one does not need.
    if head.state ~= "exited" then exit(head, commit.exit.cause, commit.exit) end
    if commit.offer then offer("ready:" .. head.kind, commit.worker, commit.offer) end
    return OK
  end
  if head.state == "exited" then return {"ok", "exited", {commit.seen, NONE, 0}} end
  local state = settle(head, commit)
  if head.cancel then advance_cancel(head) end
  local holding = head.owner and held_by_what(head)
  if holding then return {"ok", state, holding == "cancel" and {commit.seen, NONE, 0} or read_inbox(head, commit.seen), holding} end
  if state == commit.state and (head.inbox or "0-0") == commit.seen then return OK end
  if commit.disown then return {"ok", state, {commit.seen, NONE, 0}} end
  return {"ok", state, read_inbox(head, commit.seen)}
end)
