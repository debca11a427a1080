--@include accept
--@include spawn
-- Calls that may be for an actor's inbox.

local function place_call(call, record, delay)
  record.actor, record.kind = record.actor or call.actor, record.kind or call.kind
  if not record.actor or (delay and delay > 0) then return queue_call(call, record, delay) end
  local head = head_of(record.actor)
  if not head.generation then
    begin(head, {kind = record.kind, generation = string.sub(call.call, -16), input = "null", actor = 1, nested = call.nested})
  elseif not head.actor then
    return conclude(call, record, {code = "conflict", error = "the name '" .. head.name .. "' belongs to an agent"})
  end
  if call.nested then
    make_nested(head)
  elseif head.state == "parked" then
    set(head, "nested", nil)
  end
  record.held = nil
  record.entry = post(head, {"type", "call", "action", call.action, queued_fields(call)})
  count_mail(head, 1)
  save_call(call.call, record)
end

local function actor_refusal(call) return inbox_full(head_of(call.actor)) end

local function invoke(call)
  if call.earlier then call.call = surviving(call.earlier) or call.call end
  local reply = accept(call, call.actor and actor_refusal or mailbox_refusal, place_call)
  return reply == OK and {"ok", 1} or reply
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
