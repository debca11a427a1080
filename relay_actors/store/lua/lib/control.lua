--@include exit
-- Pausing and cancelling an agent, and with it its attached descendants.
--
-- `head.paused` is its own pause, `paused_above` an ancestor's, and `unfunded` a budget's: see lib/budgets.lua.
-- `head.cancel` goes through these stages:
--
--   stopping  its worker is to cancel its steps and let go
--   children  its children are being cancelled, and it waits for them to exit
--   due       it is queued, and its inbox has the outcome that raises in its function
--   raised    its clean-up runs, until the grace is over

-- The key of the operation that every cancelled agent waits on: `CANCELLED` in runtime/agents/replay/operation.py.
local CANCELLED = "cancelled.0.1"

local function raise_if_alone(head)
  if head.cancel ~= "children" or redis.call("EXISTS", key("children:", head.name)) == 1 then return end
  set(head, "cancel", "due")
  set(head, "waiting_on", nil)
  make_ready(head)
end

-- A page at a time. If the child that the last page ended with has gone, it begins again, which does no harm.
local function pass_to_children(head, after)
  local children = key("children:", head.name)
  local from = (after and redis.call("ZRANK", children, after) or -1) + 1
  local listed = redis.call("ZRANGE", children, from, from + PAGE - 1)
  for _, child in ipairs(listed) do
    local call = head.cancel == "children" and string.match(child, "(.*)\t$")
    if call then
      emit_json((string.gsub(call, '"cancel_unstarted"', '"cancel"', 1)))
      redis.call("ZREM", children, child)
    else
      pass_down(head, child)
      after = child
    end
  end
  if #listed == PAGE then emit({type = "pass_down", agent = head.name, generation = head.generation, after = after}) end
  raise_if_alone(head)
end

local function pass_next_page(effect)
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then pass_to_children(head, effect.after) end
  return OK
end

-- `field` is one of those three.
local function set_pause(head, field, paused, by, reason)
  local was_paused = is_paused(head)
  set(head, field, paused == true and "1" or paused)
  if not was_paused == not is_paused(head) then return end
  append(head, copy_fields({"type", was_paused and "agent.unpaused" or "agent.paused"}, {by = by, reason = reason}, {"by", "reason"}), true)
  if head.owner then
    signal(head.owner, "mail", head.name)
  elseif head.state == "queued" then
    make_ready(head)
  end
  if head.has_children then pass_to_children(head) end
end

local function refusal_to_control(head, command)
  return spared(head, command) or head.actor and {"conflict", "'" .. head.name .. "' is a stateful actor, which is neither paused nor cancelled"}
end

local function pause(command)
  local head = head_of(command.agent)
  if refusal_to_control(head, command) then return refusal_to_control(head, command) end
  if is_live(head, command.generation) then set_pause(head, "paused", true, command.by) end
  return {"ok"}
end

local function pause_above(effect)
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then set_pause(head, "paused_above", effect.paused) end
  return OK
end

-- After anything that may have left it without a worker.
local function advance_cancel(head)
  if head.state == "blocked" then return exit(head, "released", {error = "it blocked"}) end
  if head.cancel ~= "stopping" or head.owner then return end
  make_ready(head)
  set(head, "cancel", "children")
  set(head, "waiting_on", '[{"type":"children","subject":"cancel"}]')
  pass_to_children(head)
end

local function begin_cancel(head, command)
  if head.state == "blocked" or not head.ready then return exit(head, "released", {error = command.reason, by = command.by}) end
  set(head, "cancel", "stopping")
  set(head, "cancel_reason", command.reason)
  set(head, "cancelled_by", command.by)
  set(head, "grace", command.grace)
  -- What came before this is still given to the function first.
  post_outcome(head, CANCELLED, {error = command.reason})
  advance_cancel(head)
end

local function cancel_agent(command)
  local head = head_of(command.agent)
  if refusal_to_control(head, command) then return refusal_to_control(head, command) end
  local was_live = is_live(head, command.generation)
  if was_live and not head.cancel then begin_cancel(head, command) end
  if command.tell and is_live(head, command.generation) then
    add_waiter(head, "ending", command.tell)
  elseif command.tell then
    answer(command.tell, {value = "null"}, true)
  end
  return {"ok", was_live and 1 or 0}
end

-- For each entry that the agent records while it is being cancelled.
local function note_clean_up(head, fields)
  local operation = field_in(fields, "operation")
  if fields[2] == "agent.cancelled" then
    set(head, "cancel", "raised")
    schedule(grace_timer(head), tonumber(head.grace))
  elseif head.cancel == "raised" and (operation == "step" or fields[2] == "operation.started" and (operation == "call" or operation == "invoke")) then
    set(head, "undone", "1")
  end
end

local function end_grace(effect)
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then exit(head, "released", {error = "its grace of " .. tonumber(head.grace) / 1000 .. " s passed"}) end
  return OK
end
