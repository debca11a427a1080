-- A queue is an action's mailbox or a kind's ready stream, read through the group "workers".
--
-- An entry is delivered once, to one worker. Work that changes hands gets a new entry, so the entry's id is the
-- epoch that fences its owner.

local GROUP = "workers"

-- Tells the worker that has waited longest, rather than all of them, that there is work.
local function wake(queue)
  local idle = lines(redis.call("HGET", key("idle"), queue))
  if #idle == 0 then return end
  local hint = "work\t" .. context.shard .. "\t" .. queue
  repeat
    local heard = redis.call("PUBLISH", context.channel .. "to:" .. table.remove(idle, 1), hint)
  until heard > 0 or #idle == 0
  store_field(key("idle"), queue, #idle > 0 and table.concat(idle, "\n"))
end

local function rest(queue, worker)
  local idle = redis.call("HGET", key("idle"), queue)
  local with_worker = with_line(idle, worker)
  if with_worker ~= idle then redis.call("HSET", key("idle"), queue, with_worker) end
end

local grown, taken = {}, {}

local function enqueue(queue, fields)
  grown[queue] = true
  return redis.call("XADD", key(queue), "*", unpack(fields))
end

local function dequeue(queue, entry)
  local entries = taken[queue]
  if entries then entries[#entries + 1] = entry else taken[queue] = {entry} end
end

-- The worker that an entry was delivered to, if any.
local function holder(queue, entry)
  local pending = redis.pcall("XPENDING", key(queue), GROUP, entry, entry, 1)
  return pending[1] and pending[1][2]
end

finally(function()
  for queue, entries in pairs(taken) do
    redis.pcall("XACK", key(queue), GROUP, unpack(entries))
    redis.call("XDEL", key(queue), unpack(entries))
  end
  for queue in pairs(grown) do
    redis.call("SADD", key("backlog"), queue)
    wake(queue)
  end
end)
