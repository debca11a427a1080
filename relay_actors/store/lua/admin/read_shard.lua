--@include carried
-- Read what an operator wants to know of a shard, but for its queues.
-- Command  reads.ReadShard
-- Reply    the time; leases; hosts; announced names; queues with a backlog; tally; agents in each state;
--          listeners; dead letters; questions; how late its most overdue effect is, in ms; dropped dead letters

local function count_in(state)
  return redis.call("ZLEXCOUNT", key("agents"), "[state\t" .. state .. "\t", "(state\t" .. state .. "\n")
end

-- For each: its name, when it last read, its unacknowledged events, and the oldest position that it has not handled.
local function listeners()
  local found = {}
  for group, state in pairs(to_table(redis.call("HGETALL", key("listeners")))) do
    local position, seen = string.match(state, "(%S+) (%d+)")
    local pending = redis.pcall("XPENDING", key("feed"), group)
    local unread = redis.call("XRANGE", key("feed"), "(" .. position, "+", "COUNT", 1)[1]
    found[#found + 1] = {group, seen, pending[1] or 0, pending[2] or (unread and unread[1]) or ""}
  end
  return found
end

local function lateness()
  local _, _, effect = most_overdue()
  local due = redis.call("ZRANGE", key("timers"), 0, 0, "WITHSCORES")[2]
  return now() - math.min(now(), tonumber(due or now()), effect and time_of(effect[1]) or now())
end

return each(function(command)
  local agents = {}
  for i, state in ipairs(command.states) do agents[i] = count_in(state) end
  return {
    "ok", now(), redis.call("ZRANGE", key("workers"), 0, -1, "WITHSCORES"), redis.call("HGETALL", key("hosts")),
    redis.call("HKEYS", key("catalog")), redis.call("SMEMBERS", key("backlog")), redis.call("HGETALL", key("tally")),
    agents, listeners(), redis.call("XLEN", key("dead")), redis.call("ZCARD", key("questions")), lateness(),
    tonumber(redis.call("HGET", key("dropped"), "dead_letters") or 0),
  }
end)
