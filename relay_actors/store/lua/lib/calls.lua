--@include feed
--@include outbox
--@include tally
-- A call's record and its end.
--
-- `call:ID` is JSON. While the call is open it says where the call is (`entry`, or `held` while it is delayed) and who
-- waits; afterwards it has `value`, or `code` and `error`, and expires.

local CALLER_FIELDS = {"caller", "caller_type", "caller_kind", "input", "headers"}
local CALLER_DETAILS = {"caller_type", "caller_kind", "headers"}
local QUEUED_FIELDS = {"caller", "caller_type", "caller_kind", "chain", "attempt", "crashes", "input", "headers"}
local QUEUED_DETAILS = {"caller_type", "caller_kind", "chain", "attempt", "crashes", "headers"}
local FAILURE_FIELDS = {"code", "error", "error_type", "traceback", "issues"}

-- A larger outcome is not pushed to its waiters; they read it.
local PUSHED_BYTES = 16384

local function load_call(id)
  local text = redis.call("GET", key("call:", id))
  return text and cjson.decode(text), text
end

local function is_open(record) return record and not record.value and not record.code end

local function save_call(id, record) redis.call("SET", key("call:", id), cjson.encode(record)) end

-- `name` and `value` are one more field. The list is made whole, since growing one costs more than writing it.
local function call_event(phase, call, name, value)
  local event = {
    "type", "action." .. phase, "action", call.action, "invocation_id", call.call,
    "caller", call.caller, "input", call.input, name, value,
  }
  return (call.caller_type or call.headers) and copy_fields(event, call, CALLER_DETAILS) or event
end

local finished, expiries = {}, {}

local function conclude(call, record, outcome, retention)
  local kept = {action = record.action, digest = record.digest, token = record.token, value = outcome.value}
  local event
  if outcome.value then
    event = call_event("completed", call, "output", outcome.value)
  else
    for _, field in ipairs(FAILURE_FIELDS) do kept[field] = outcome[field] end
    if outcome.code == "action_denied" then
      event = call_event("denied", call, "reason", outcome.reason or outcome.error)
    else
      event = copy_fields(call_event("failed", call), outcome, ERROR_FIELDS)
    end
  end
  publish(event)
  tally(outcome.value and "calls_completed" or "calls_failed")

  local text = cjson.encode(kept)
  retention = retention or context.call_retention
  expiries[retention] = expiries[retention] or whole(now() + math.max(retention, 1))
  redis.call("SET", key("call:", call.call), text, "PXAT", expiries[retention])
  finished[#finished + 1] = expiries[retention] .. " " .. call.call
  for waiter in string.gmatch(record.waiters or "", "[^\n]+") do
    if string.find(waiter, "\t", 1, true) then
      answer(waiter, kept)
    else
      signal(waiter, "call\t" .. call.call .. "\t" .. (#text <= PUSHED_BYTES and text or ""))
    end
  end
end

finally(function()
  if #finished > 0 then redis.call("RPUSH", key("finished"), unpack(finished)) end
end)

local function bury_call(call, record, failure)
  local work = to_table(copy_fields({"action", call.action}, call, CALLER_FIELDS))
  work.actor, work.kind = record.actor, record.kind
  bury("call", call.action, failure, work)
end

local withdrawn = {}
local function is_withdrawn(action)
  if withdrawn[action] == nil then withdrawn[action] = redis.call("SISMEMBER", key("withdrawn"), action) == 1 end
  return withdrawn[action]
end

local function unregistered(action) return {code = "action_not_found", error = "the action '" .. action .. "' was unregistered"} end

local function due_timer(id, record)
  return timer("type", "due", "call", id, "action", record.action, "actor", record.actor or "", "kind", record.kind or "")
end

-- Puts a call in its mailbox, or aside until its delay has passed.
local function queue_call(call, record, delay)
  record.entry, record.held = nil, nil
  if delay and delay > 0 then
    record.held = to_table(copy_fields({}, call, QUEUED_FIELDS))
    schedule(due_timer(call.call, record), delay)
  elseif is_withdrawn(call.action) then
    return conclude(call, record, unregistered(call.action))
  else
    local fields = {"call", call.call, "caller", call.caller, "input", call.input}
    record.entry = enqueue("mailbox:" .. call.action, copy_fields(fields, call, QUEUED_DETAILS))
  end
  save_call(call.call, record)
end
