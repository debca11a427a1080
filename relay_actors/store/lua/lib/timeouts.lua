--@include open
--@include outbox
--@include inbox
-- The timers of an agent's operations. In `open` they are in the order in which they are due.

local function op_timer(name, generation, op) return timer("type", "timeout", "agent", name, "generation", generation, "op", op) end

local function sortable(time) return string.format("%016.0f", time) end

local function stop_timer(head, op)
  local effect = op_timer(head.name, head.generation, op)
  local due = redis.call("ZSCORE", key("timers"), effect)
  if due then
    unschedule(effect)
    remove_open(head, "timer", sortable(tonumber(due)) .. op)
  end
  if head.timers then set(head, "timers", without_line(head.timers, op)) end -- Format 1 listed them in the head.
end

local function start_timer(head, op, delay)
  schedule(op_timer(head.name, head.generation, op), delay)
  add_open(head, "timer", sortable(now() + delay) .. op)
end

local function time_out(head, op)
  stop_timer(head, op)
  post_outcome(head, op, {code = "timed_out"})
end

-- Goes before whatever is posted to an agent: what came after a timeout must not beat it because no worker had fired it.
local function fire_timers_due_by(head, time)
  if not holds(head, "timer") then return end
  for _, item in ipairs(open_items(section(head.name, head.generation, "timer"), nil, sortable(time))) do
    remove_open(head, "timer", item)
    time_out(head, string.sub(item, 17))
  end
end
