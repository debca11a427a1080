-- Queues: an action's mailbox, or a kind's ready queue. Only this file knows that each is a stream with one group.
--
-- An entry is delivered once, to one worker. Work that changes hands gets a new entry, so the entry's id is the
-- epoch that fences its owner.

local GROUP = "workers"
-- New agents that must wait for a rate stay pending under this consumer, where they hold up no agent that resumes.
local ASIDE = "aside"

local function create_queue(queue) redis.pcall("XGROUP", "CREATE", key(queue), GROUP, "0", "MKSTREAM") end

local function queue_length(queue) return redis.call("XLEN", key(queue)) end

-- An entry's fields, if it is still there.
local function entry_fields(queue, entry) return entry_at(key(queue), entry) end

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

local function mark_idle(queue, worker)
  local idle = redis.call("HGET", key("idle"), queue)
  local with_worker = with_line(idle, worker)
  if with_worker ~= idle then redis.call("HSET", key("idle"), queue, with_worker) end
end

local grown, taken = {}, {}

local function enqueue(queue, ...)
  grown[queue] = grown[queue] or key(queue)
  return redis.call("XADD", grown[queue], "*", ...)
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

-- The ids of up to `count` of the entries that a worker holds, oldest first.
local function held_by(queue, worker, count, after)
  local ids = {}
  for i, pending in ipairs(redis.pcall("XPENDING", key(queue), GROUP, after and "(" .. after or "-", "+", count, worker)) do
    ids[i] = pending[1]
  end
  return ids
end

local function forget_consumer(queue, worker) redis.pcall("XGROUP", "DELCONSUMER", key(queue), GROUP, worker) end

local function read_unread(queue, worker, count)
  return redis.pcall("XREADGROUP", "GROUP", GROUP, worker, "COUNT", count, "STREAMS", key(queue), ">")
end

local function take_unread(queue, worker, count)
  local found = read_unread(queue, worker, count)
  if found and found.err then
    -- Someone deleted the stream, and its group with it.
    redis.call("XGROUP", "CREATE", key(queue), GROUP, "0", "MKSTREAM")
    found = read_unread(queue, worker, count)
  end
  return found and found[1] and found[1][2] or {}
end

local function set_aside(queue, entry) redis.call("XCLAIM", key(queue), GROUP, ASIDE, 0, entry, "JUSTID") end

local function take_aside(queue, worker, count)
  local entries = {}
  for _, id in ipairs(held_by(queue, ASIDE, count)) do
    entries[#entries + 1] = redis.call("XCLAIM", key(queue), GROUP, worker, 0, id)[1]
  end
  return entries
end

-- How many entries workers hold, how many are set aside, and the age in milliseconds of the oldest unread one.
local function queue_counts(queue)
  local held, aside, pending = 0, 0, redis.pcall("XPENDING", key(queue), GROUP)
  for _, consumer in ipairs(pending[4] or NONE) do
    if consumer[1] == ASIDE then aside = tonumber(consumer[2]) else held = held + tonumber(consumer[2]) end
  end
  -- An entry that has been read is pending or deleted, so those after the last pending one are the unread.
  local unread = redis.call("XRANGE", key(queue), "(" .. (pending[3] or "0-0"), "+", "COUNT", 1)[1]
  return held, aside, unread and now() - tonumber(string.match(unread[1], "%d+")) or 0
end

-- Redis counts an entry that was deleted unread as lag for ever, or gives no lag at all, and autoscalers read that.
-- So the group's count is set again, and the stream forgets the gap. It is a courtesy: no error here may stop a script.
local function recount_lag(queue)
  local stream, groups = redis.pcall("XINFO", "STREAM", queue), redis.pcall("XINFO", "GROUPS", queue)
  if stream.err or groups.err then return end
  stream = to_table(stream)
  for _, group in ipairs(groups) do
    group = to_table(group)
    if group.name == GROUP and stream["entries-added"] then
      local read = stream["entries-added"] - (stream.length - group.pending)
      redis.pcall("XSETID", queue, stream["last-generated-id"], "MAXDELETEDID", "0-1")
      redis.pcall("XGROUP", "SETID", queue, GROUP, group["last-delivered-id"], "ENTRIESREAD", whole(read))
    end
  end
end

-- XDEL scans for each entry, at a tenth of a call's cost. Entries mostly end in the order in which they came, and all
-- that are older than the oldest still pending go in one trim.
local function delete_delivered(queue, entries)
  local oldest = redis.call("XPENDING", queue, GROUP, "-", "+", 1)[1]
  local left = #entries - redis.call("XTRIM", queue, "MINID", oldest and oldest[1] or entries[#entries])
  if left > 0 and redis.call("XDEL", queue, unpack(entries, #entries - left + 1)) < left then
    redis.call("XDEL", queue, unpack(entries))
  end
end

local WORTH_A_TRIM = 8

finally(function()
  for queue, entries in pairs(taken) do
    local delivered = redis.pcall("XACK", key(queue), GROUP, unpack(entries))
    if delivered == #entries and delivered >= WORTH_A_TRIM then
      delete_delivered(key(queue), entries)
    elseif redis.call("XDEL", key(queue), unpack(entries)) ~= delivered then
      recount_lag(key(queue))
    end
  end
  for queue in pairs(grown) do
    redis.call("SADD", key("backlog"), queue)
    wake(queue)
  end
end)
