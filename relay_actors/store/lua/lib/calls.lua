--@include signals
--@include strings
--@include feed
--@include outbox
--@include open
--@include tally
-- A call's record and its end.
--
-- `call:ID` is JSON. While the call is open it says where the call is (`entry`, or `held` while it is delayed) and who
-- waits; afterwards it has `value`, or `code` and `error`, and expires.

-- What may travel with a call beside its `caller` and `input`: in its events, and in a queue or a dead letter. See
-- `Envelope` in commands/calls.py.
local ENVELOPE = {"caller_type", "caller_kind", "headers", "tenant", "labels"}
local QUEUED_ENVELOPE = {"priority", "chain", "origin", "raw", "named_by", "nested", "attempt", "crashes", unpack(ENVELOPE)}
local FAILURE_FIELDS = {"code", "error", "error_type", "traceback", "issues"}

-- By its key's place in KEYS: the text of each record that this batch has read or written, or false if there is none.
local known = {}

-- MGET passes over the keys that are no strings. Those are most of a batch of a few calls, which is quicker without.
local function preload_calls()
  if #ARGV > 16 then known = redis.call("MGET", unpack(KEYS)) end
end

local last_id, last_key = nil, nil
local function call_key(id)
  if id ~= last_id then last_id, last_key = id, key("call:", id) end
  return last_key
end

local mailboxes = {}
local function mailbox_of(action)
  mailboxes[action] = mailboxes[action] or "mailbox:" .. action
  return mailboxes[action]
end

local function load_call(id)
  local stored = call_key(id)
  local text = known[declared[stored]]
  if text == nil then text = redis.call("GET", stored) end
  local record = text and cjson.decode(text)
  if confined_to and record and record.tenant ~= confined_to then return end
  return record, text
end

local function is_open(record) return record and not record.value and not record.code end

local function save_call(id, record)
  local stored, text = call_key(id), cjson.encode(record)
  known[declared[stored]] = text
  write_later(stored, text)
end

-- By a list of names: the calls that have none of them. Those of a run share one table.
local lacking = {[ENVELOPE] = {}, [QUEUED_ENVELOPE] = {}}

-- The given fields, then those of the call's envelope. Most calls have none of `names`, and then no table is made.
local function enveloped(call, names, ...)
  if lacking[names][call] then return ... end
  for i = 1, #names do
    if call[names[i]] then return unpack(copy_fields({...}, call, names)) end
  end
  lacking[names][call] = true
  return ...
end

local function queued_fields(call)
  return enveloped(call, QUEUED_ENVELOPE, "call", call.call, "caller", call.caller, "input", call.input)
end

local function publish_call(event_type, call, ...)
  publish(enveloped(
    call, ENVELOPE,
    "type", event_type, "action", call.action, "invocation_id", call.call, "caller", call.caller, "input", call.input, ...
  ))
end

-- A worker leaves a large input out of its report. It is taken from the call's `entry` in `stream`, and stored once for
-- as long as the feed has any of these events.
local function publish_progress(call, stream, entry)
  if call.input ~= "" then return publish_call("action.progress", call, "data", call.progress) end
  local position = publish(enveloped(
    call, ENVELOPE,
    "type", "action.progress", "action", call.action, "invocation_id", call.call, "caller", call.caller, "data", call.progress
  ))
  if redis.call("ZADD", key("input_uses"), whole(time_of(position)), call.call) == 1 then
    redis.call("HSET", key("inputs"), call.call, (entry_at(key(stream), entry) or NONE).input or "null")
  end
end

-- The calls of a batch mostly have the same waiters.
local parsed = {}
local function waiters_in(text)
  if not text then return NONE end
  parsed[text] = parsed[text] or lines(text)
  return parsed[text]
end

local LISTED_WAITERS_BYTES = 4096

-- A crowd of agents that attach to one call is kept in `open`, under the call's id.
local function add_caller(id, record, waiter)
  record.abandoned = nil
  if is_address(waiter) and #(record.waiters or "") > LISTED_WAITERS_BYTES then
    record.crowd = true
    redis.call("ZADD", key("open"), 0, id .. "\t\t" .. waiter)
  else
    record.waiters = with_line(record.waiters, waiter)
  end
end

local function tell_callers(effect)
  if take_open(effect.call .. "\t\t", function(waiter) answer(waiter, effect.outcome) end) then emit(effect) end
  return OK
end

local finished = deferred(function(finished) redis.call("RPUSH", key("finished"), unpack(finished)) end)
local expiries = {}

-- Whether someone is waiting to be told how the call ends. An agent's `invoke` only files the outcome, and so does
-- one that has `abandoned` its call.
local function is_awaited(record)
  for _, waiter in ipairs(waiters_in(record.waiters)) do
    if not is_address(waiter) then
      if may_be_listening(waiter) then return true end
    elseif not (record.abandoned or string.sub(waiter, -8) == ".outcome") then
      return true
    end
  end
  return false
end

local function dead_letter_call(call, record, failure)
  local work = to_table({"action", call.action, queued_fields(call)})
  work.actor, work.kind = record.actor, record.kind
  return dead_letter("call", call.action, failure, work)
end

-- A call that is `dead` is a dead letter whoever waits. Any other failure is one until its caller has heard of it.
local function conclude(call, record, outcome, retention)
  local kept = {action = record.action, value = outcome.value}
  if record.tenant then kept.tenant = record.tenant end
  if record.token then kept.digest, kept.token = record.digest, record.token end
  if outcome.value then
    publish_call("action.completed", call, "output", outcome.value)
  else
    for _, field in ipairs(FAILURE_FIELDS) do kept[field] = outcome[field] end
    if outcome.code ~= "cancelled" and not call.deleted then
      if call.dead or record.redriven then
        dead_letter_call(call, record, outcome)
      elseif not is_awaited(record) then
        kept.letter = dead_letter_call(call, record, outcome)
      end
    end
    if outcome.code == "action_denied" then
      publish_call("action.denied", call, "reason", outcome.reason or outcome.error)
    else
      publish_call("action.failed", call, unpack(copy_fields({}, outcome, ERROR_FIELDS)))
    end
  end
  tally(outcome.value and "calls_completed" or "calls_failed")

  local stored, text = call_key(call.call), cjson.encode(kept)
  retention = retention or context.call_retention
  expiries[retention] = expiries[retention] or whole(now() + math.max(retention, 1))
  known[declared[stored]] = text
  cancel_write(stored)
  redis.call("SET", stored, text, "PXAT", expiries[retention])
  -- A call with an idempotency key, or with a retention of its own, is kept for all of that, however many follow.
  if not record.token and retention == context.call_retention then finished[#finished + 1] = expiries[retention] .. " " .. call.call end
  for _, waiter in ipairs(waiters_in(record.waiters)) do
    if is_address(waiter) then answer(waiter, kept) else signal(waiter, "call", call.call, text) end
  end
  if record.crowd then tell_callers({type = "tell_callers", call = call.call, action = record.action, outcome = kept}) end
end

local function acknowledge(command)
  local record = load_call(command.call)
  -- An import into other shards gives dead letters new positions, so this one may be another's by now.
  local letter = record and record.letter and entry_at(key("dead"), record.letter)
  if letter and cjson.decode(letter.work).call == command.call then delete_dead_letter(record.letter) end
  return OK
end

-- Of an agent's earlier tries at a call, the one that is still open or has succeeded, if any.
local function surviving(earlier)
  for _, id in ipairs(earlier or NONE) do
    local record = load_call(id)
    if record and not record.code then return id end
  end
end

local withdrawn = {}
local function is_withdrawn(action)
  if withdrawn[action] == nil then withdrawn[action] = redis.call("SISMEMBER", key("withdrawn"), action) == 1 end
  return withdrawn[action]
end

local function unregistered(action) return {code = "action_not_found", error = "the action '" .. action .. "' was unregistered"} end

-- Timers of one millisecond fire in the order of their text, so it begins with the call's `order`.
local function due_timer(id, record)
  return timer(
    "type", "due", "order", record.order, "call", id, "action", record.action, "actor", record.actor or "", "kind", record.kind or ""
  )
end

-- One that is being tried again has begun, and so has whatever commits one to an outbox, `at` some time.
local function lane_of(call) return call.nested and NESTED or (call.at or call.attempt) and BEGUN or "" end

local delayed = 0

-- Puts a call in its mailbox, or aside until its delay has passed.
local function queue_call(call, record, delay, lane)
  if record.entry or record.held then record.entry, record.held = nil, nil end
  if delay and delay > 0 then
    delayed = delayed + 1
    record.held = to_table({queued_fields(call)})
    record.order = whole(now()) .. string.format("%03d%04d", microseconds, delayed)
    schedule(due_timer(call.call, record), delay)
  elseif is_withdrawn(call.action) then
    return conclude(call, record, unregistered(call.action))
  else
    record.entry = enqueue(lane or lane_of(call), mailbox_of(call.action), call, nil, queued_fields(call))
  end
  save_call(call.call, record)
end
