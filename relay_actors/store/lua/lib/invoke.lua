--@include calls
--@include spawn
-- Accepting a call, for an action's mailbox or for an actor's inbox.

local function place_call(call, record, delay)
  if not record.actor or (delay and delay > 0) then return queue_call(call, record, delay) end
  local head = head_of(record.actor)
  if not head.generation then
    begin(head, {kind = record.kind, generation = string.sub(call.call, -16), input = "null", actor = 1})
  elseif not head.actor then
    return conclude(call, record, {code = "conflict", error = "the name '" .. head.name .. "' belongs to an agent"})
  end
  record.held = nil
  record.entry = post(head, copy_fields({"type", "call", "action", call.action, "call", call.call}, call, QUEUED_FIELDS))
  count_mail(head, 1)
  save_call(call.call, record)
end

local lengths, announced = {}, {}

local function refusal_of(call)
  if call.actor then return inbox_full(head_of(call.actor)) end
  local action, mailbox = call.action, "mailbox:" .. call.action
  if is_withdrawn(action) then return {"action_not_found", unregistered(action).error} end
  if call.bare and not announced[action] then
    announced[action] = redis.call("HEXISTS", key("catalog"), mailbox) == 1
    if not announced[action] then return {"action_not_found", "no worker has ever announced the action '" .. action .. "'"} end
  end
  lengths[action] = (lengths[action] or redis.call("XLEN", key(mailbox))) + 1
  if lengths[action] > context.max_mailbox then
    return {"limit_exceeded", "the mailbox of '" .. action .. "' is full: max_mailbox is " .. context.max_mailbox}
  end
end

local function attach_call(call, record, text)
  if not same_input(record.digest, call.digest) then
    return {"conflict", call.action .. ": this idempotency key was used before with other input"}
  end
  -- The token tells a command that was sent twice from a second caller.
  local created = record.token == call.token and 1 or 0
  if not is_open(record) then
    if call.waiter and string.find(call.waiter, "\t", 1, true) then answer(call.waiter, record) end
    return {"ok", created, text}
  end
  if call.waiter then
    record.waiters = with_line(record.waiters, call.waiter)
    save_call(call.call, record)
  end
  return {"ok", created}
end

local function invoke(call)
  local record, text = load_call(call.call)
  if record then return attach_call(call, record, text) end
  local refusal = refusal_of(call)
  if refusal then return refusal end
  publish(call_event("invoked", call))
  record = {
    action = call.action, digest = call.digest, token = call.token, waiters = call.waiter,
    actor = call.actor, kind = call.kind,
  }
  place_call(call, record, call.delay)
  return {"ok", 1}
end

local function due(command)
  local record = load_call(command.call)
  if is_open(record) and record.held then
    local call = record.held
    call.call, call.action = command.call, record.action
    place_call(call, record)
  end
  return {"ok"}
end
