--@include open
--@include outbox
-- What can be waited for, and who waits.
--
-- A head marks the places in the log of its first result, first final result, readiness and exit, so a wait costs
-- the same however long the log is. The marks of a generation that was replaced move to `past:NAME`.

local function marks_of(head, generation)
  if head.generation == generation then return head end
  local past = redis.call("HGET", key("past:" .. head.name), generation)
  past = past and cjson.decode(past)
  return past and (not confined_to or past.tenant == confined_to) and past
end

local function marked(head, position)
  if position and string.sub(position, 1, 1) == "{" then return cjson.decode(position) end -- A reply that has moved
  local entry = position and log_entry(head, position)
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

-- Clients that died never come back. One that is dropped while it lives still reads now and then.
local function without_stale(waiters)
  local all = lines(waiters)
  if #all > MOST_CLIENTS then
    for _, oldest in ipairs(all) do
      if not is_address(oldest) then return without_line(waiters, oldest) end
    end
  end
  return waiters
end

-- A waiter is a client's id, kept in `waits:NAME`, or an agent's address, kept in `open`; format 1 kept both in the
-- first. Each is told once; a client may then wait again. `awaited` lists the sorts of wait that an agent has had, so
-- that the others cost it no look.
local function add_waiter(head, what, waiter)
  if is_address(waiter) then
    add_open(head, "waiter", what .. "\t" .. waiter)
  else
    local waits = key("waits:", head.name)
    local earlier = head.awaited and redis.call("HGET", waits, what)
    redis.call("HSET", waits, what, earlier and without_stale(with_line(earlier, waiter)) or waiter)
  end
  set(head, "awaited", with_line(head.awaited, string.match(what, "%a+")))
end

local function remove_waiter(head, what, waiter)
  local waits = key("waits:", head.name)
  remove_open(head, "waiter", what .. "\t" .. waiter)
  store_field(waits, what, without_line(redis.call("HGET", waits, what), waiter))
end

-- Gives a function that tells a waiter of the milestone `what`, which is read once for all who wait for it.
local function teller(head, marks)
  local texts = {}
  return function(what, waiter)
    if what == "log" and not is_address(waiter) then return signal(waiter, "agent", head.name) end
    local read = marks.exit and string.sub(what, 1, 6) == "reply:" and "exit" or what
    texts[read] = texts[read] or cjson.encode(milestone(head, marks, read))
    if is_address(waiter) then
      -- A parent only files its child's ending for later, so that need not wake it.
      answer(waiter, {value = texts[read]}, what == "ending" or nil)
    else
      -- Idleness can be over before its hint arrives, so it is always read.
      signal(waiter, what, head.name .. "\t" .. head.generation, what ~= "idle" and texts[read])
    end
  end
end

-- A crowd is told a page at a time.
local function tell_agents(head, generation, what, tell)
  if take_open(section(head.name, generation, "waiter") .. what .. "\t", function(waiter) tell(what, waiter) end) then
    emit({type = "tell", agent = head.name, generation = generation, what = what})
  end
end

local function tell_next_page(effect)
  local head = head_of(effect.agent)
  local marks = marks_of(head, effect.generation)
  if marks and milestone(head, marks, effect.what) then tell_agents(head, effect.generation, effect.what, teller(head, marks)) end
  return OK
end

-- A reply's `id` tells it from the others.
local function reach(head, sort, id)
  if not (head.awaited and string.find(head.awaited, sort, 1, true)) then return end
  local waits, what, tell = key("waits:", head.name), id and sort .. ":" .. id or sort, teller(head, head)
  local waiters = redis.call("HGET", waits, what)
  if waiters then redis.call("HDEL", waits, what) end
  for _, waiter in ipairs(lines(waiters)) do tell(what, waiter) end
  if holds(head, "waiter") then tell_agents(head, head.generation, what, tell) end
end

-- Agents that wait for anything else are told as it winds up: see lib/exit.lua.
local function reach_exit(head)
  reach(head, "ending")
  local flat = head.awaited and redis.call("HGETALL", key("waits:", head.name)) or NONE
  set(head, "awaited", nil)
  if #flat == 0 then return end
  redis.call("DEL", key("waits:", head.name))
  local tell = teller(head, head)
  for what, waiters in pairs(to_table(flat)) do
    for _, waiter in ipairs(lines(waiters)) do tell(what, waiter) end
  end
end
