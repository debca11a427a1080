--@include calls
-- Accepting a call, or attaching to the one that has its id.

local lengths, announced = {}, {}

local function unannounced(action)
  local kind, name = string.match(action, "(.*)%.(.*)")
  local described = kind and redis.call("HGET", key("catalog"), "ready:" .. kind)
  if described and string.find(described, '^{"actor"') then
    return {"action_not_found", "'" .. kind .. "' is a stateful actor: call ActorAction('" .. kind .. "', '" .. name .. "').key(...)"}
  end
  return {"action_not_found", "no worker has ever announced the action '" .. action .. "'"}
end

local function mailbox_refusal(call)
  local action = call.action
  if is_withdrawn(action) then return {"action_not_found", unregistered(action).error} end
  if call.bare and not announced[action] then
    announced[action] = redis.call("HEXISTS", key("catalog"), "mailbox:" .. action) == 1
    if not announced[action] then return unannounced(action) end
  end
  -- Each lane and each tenant is counted apart, so that a full backlog fails neither work that has begun nor a neighbour.
  local lane, most = lane_of(call), context.max_mailbox
  local stream = is_marked(call) and MARKED or lane
  local counted = stream .. action
  lengths[counted] = (lengths[counted] or lane_length(stream, mailbox_of(action))) + 1
  if lengths[counted] > most and (stream ~= MARKED or crowd_of(lane, mailbox_of(action), call) >= most) then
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
    if call.waiter and is_address(call.waiter) then answer(call.waiter, record) end
    return {"ok", created, text}
  end
  if call.waiter then
    add_caller(call.call, record, call.waiter)
    save_call(call.call, record)
  end
  return {"ok", created}
end

-- `refusal_of` and `place` are those of a mailbox or of an actor's inbox.
local function accept(call, refusal_of, place)
  local record, text = load_call(call.call)
  if record then return attach_call(call, record, text) end
  local refusal = FULL and NO_ROOM or refusal_of(call)
  if refusal then return refusal end
  publish_call("action.invoked", call)
  record = {action = call.action, waiters = call.waiter, token = call.token}
  if call.digest then record.digest = call.digest end
  if call.tenant then record.tenant = call.tenant end
  if call.redriven then record.redriven = true end
  place(call, record, call.delay)
  return OK
end
