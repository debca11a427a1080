--@include queues
-- Effects on other agents, calls and channels: now, through the outbox, or later, through the timers.
-- Both hold the JSON of a command, which a worker delivers to the right shard. Idle workers wait for that work on the
-- queue "chores", and the key `courier` names the one that is doing it.

local needs_sweep = false

local function emit_json(effect)
  needs_sweep, replied = true, replied + #effect
  redis.call("XADD", key("outbox"), "*", "effect", effect)
end

local function emit(effect) emit_json(cjson.encode(effect)) end

-- The members' copies of a channel's message have an outbox of their own, which a sender's next message can wait for.
-- They refer to one entry for the message itself.
local function broadcast(message, copies)
  if #copies == 0 then return end
  needs_sweep = true
  local body = redis.call("XADD", key("broadcasts"), "*", "message", cjson.encode(message))
  for _, copy in ipairs(copies) do
    copy = cjson.encode(copy)
    replied = replied + #copy
    redis.call("XADD", key("broadcasts"), "*", "effect", copy, "body", body)
  end
end

-- An address is an agent, its generation and one of its operations, parted by tabs.
local function is_address(waiter) return string.find(waiter, "\t", 1, true) end

-- The address of a schedule has no agent. Gives the schedule and its tick.
local function tick_at(address) return string.match(address, "^\t([^\t]*)\t([^\t]*)%.outcome") end

local function answer(address, outcome, quietly)
  local name, tick = tick_at(address)
  if name then return emit({type = "run_ended", schedule = name, tick = tick}) end
  local agent, generation, op, child = string.match(address, "([^\t]*)\t([^\t]*)\t([^\t]*)\t?(.*)")
  emit({
    type = "outcome", agent = agent, generation = generation, op = op, outcome = outcome,
    child = child ~= "" and child or nil, quiet = quietly,
  })
end

-- Written by hand, since a timer is removed by its text and cjson's order of keys is not fixed.
local function timer(...)
  local parts, fields = {}, {...}
  for i = 1, select("#", ...), 2 do
    if fields[i + 1] then parts[#parts + 1] = '"' .. fields[i] .. '":' .. cjson.encode(fields[i + 1]) end
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

-- Workers find later timers by themselves, at their next look.
local SOON_MS = 5000

local function schedule(effect, delay)
  needs_sweep = needs_sweep or delay < SOON_MS
  redis.call("ZADD", key("timers"), whole(now() + delay), effect)
end

local function unschedule(effect) redis.call("ZREM", key("timers"), effect) end

finally(function()
  if needs_sweep and redis.call("EXISTS", key("courier")) == 0 then wake("chores") end
end)
