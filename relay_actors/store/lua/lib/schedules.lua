--@include outbox
-- Schedules. Each is a hash with one timer. Every write gives it a new `revision`, so of the workers that have read it
-- and worked out its next step, only one records that step.

local function tick_timer(name) return timer("type", "tick", "schedule", name) end

local function run_ended(effect)
  local stored = key("schedule:", effect.schedule)
  local state = redis.call("HMGET", stored, "running", "revision", "waiting")
  if state[1] ~= effect.tick then return OK end
  redis.call("HDEL", stored, "running")
  redis.call("HSET", stored, "revision", state[2] .. " ended")
  if state[3] then schedule(tick_timer(effect.schedule), 0) end
  return OK
end
