--@include heads
--@include outbox
-- What can be waited for, and who waits.
--
-- A head marks the places in the log of its first result, first final result, readiness and exit, so a wait costs
-- the same however long the log is. The marks of a generation that was replaced move to `past:NAME`.

local function marks_of(head, generation)
  if head.generation == generation then return head end
  local past = redis.call("HGET", key("past:" .. head.name), generation)
  return past and cjson.decode(past)
end

local function marked(head, position)
  local entry = position and entry_at(key("log:" .. head.name), position)
  if entry then entry.position = position end
  return entry or nil
end

-- The entry that ends a wait for `what`, or nil while it goes on. The exit ends every wait.
local function milestone(head, marks, what, after)
  if what == "ending" then
    return marks.exit and {
      exit = marked(head, marks.exit), ready = marked(head, marks.ready), final = marked(head, marks.final),
      result = marks.result ~= marks.final and marked(head, marks.result) or nil,
    }
  elseif what == "log" then
    return (marks.exit or marks.last ~= after) and {type = "log"} or nil
  elseif what == "idle" then
    return marked(head, marks.exit) or (marks.idle and {type = "agent.idle", position = marks.idle})
  elseif string.sub(what, 1, 6) == "reply:" then
    return marked(head, redis.call("GET", key(what)) or marks.exit)
  end
  return marked(head, marks[what] or marks.exit)
end

local MOST_CLIENTS = 256

-- A waiter is a client's id, or an address. Each is told once; a client then reads again, and may wait again.
local function add_waiter(head, what, waiter)
  local waits = key("waits:" .. head.name)
  local waiters = with_line(redis.call("HGET", waits, what), waiter)
  -- Clients that died never come back. One that is dropped while it lives still reads now and then.
  local all = lines(waiters)
  if #all > MOST_CLIENTS then
    for _, oldest in ipairs(all) do
      if not string.find(oldest, "\t", 1, true) then
        waiters = without_line(waiters, oldest)
        break
      end
    end
  end
  redis.call("HSET", waits, what, waiters)
  set(head, "awaited", 1)
end

local function tell(head, what, waiters, entry)
  local outcome
  for _, waiter in ipairs(lines(waiters)) do
    if string.find(waiter, "\t", 1, true) then
      outcome = outcome or {value = cjson.encode(entry or milestone(head, head, what))}
      -- A parent only files its child's ending for later, so that need not wake it.
      answer(waiter, outcome, what == "ending" or nil)
    else
      signal(waiter, "agent\t" .. head.name)
    end
  end
end

local function reach(head, what)
  local waiters = head.awaited and redis.call("HGET", key("waits:" .. head.name), what)
  if waiters then
    redis.call("HDEL", key("waits:" .. head.name), what)
    tell(head, what, waiters)
  end
end

local function reach_exit(head)
  if not head.awaited then return end
  local waits = to_table(redis.call("HGETALL", key("waits:" .. head.name)))
  redis.call("DEL", key("waits:" .. head.name))
  set(head, "awaited", nil)
  if waits.ending then tell(head, "ending", waits.ending) end
  for what, waiters in pairs(waits) do
    if what ~= "ending" then tell(head, what, waiters, marked(head, head.exit)) end
  end
end
