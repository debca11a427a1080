--@include pages
-- Queues: an action's mailbox, or a kind's ready queue. Only this file knows that each is streams with one group.
--
-- An entry is delivered once, to one worker. Work that changes hands gets a new entry, so the entry's id is the
-- epoch that fences its owner.
--
-- A queue has three lanes, which are read in this order: work that a dead or stopping worker has RETURNED; NESTED work,
-- which running work has started or woken; and the backlog. A lane is what its stream's name and its entries' ids
-- begin with. The first two are the front, which alone may have a slot that is lent, and is named as the second.

local RETURNED, NESTED = "returned:", "nested:"
local LANES, FRONT = {RETURNED, NESTED, ""}, {RETURNED, NESTED}

local GROUP = "workers"
-- New agents that must wait for a rate stay pending under this consumer, where they hold up no agent that resumes.
local ASIDE = "aside"

local function create_queue(queue) redis.pcall("XGROUP", "CREATE", key(queue), GROUP, "0", "MKSTREAM") end

local function lane_length(lane, queue) return redis.call("XLEN", key(lane, queue)) end

-- The name of an entry's stream, and its position there.
local function locate(queue, entry)
  local colon = string.find(entry, ":", 1, true)
  if not colon then return queue, entry end
  return string.sub(entry, 1, colon) .. queue, string.sub(entry, colon + 1)
end

-- An entry's fields, if it is still there.
local function entry_fields(queue, entry)
  local stream, position = locate(queue, entry)
  return entry_at(key(stream), position)
end

-- Tells the worker that has waited longest, rather than all of them, that there is work. A Cluster counts only the
-- subscribers of this node, so a worker that does not seem to hear is passed over only if its lease is gone too.
local function wake(queue)
  local idle = lines(redis.call("HGET", key("idle"), queue))
  if #idle == 0 then return end
  local hint = "work\t" .. context.shard .. "\t" .. queue
  repeat
    local worker = table.remove(idle, 1)
    local heard = redis.call("PUBLISH", context.channel .. "to:" .. worker, hint) > 0
  until heard or #idle == 0 or (context.cluster and tonumber(redis.call("ZSCORE", key("workers"), worker) or 0) > now())
  store_field(key("idle"), queue, #idle > 0 and table.concat(idle, "\n"))
end

local function mark_idle(queue, worker)
  local idle = redis.call("HGET", key("idle"), queue)
  local with_worker = with_line(idle, worker)
  if with_worker ~= idle then redis.call("HSET", key("idle"), queue, with_worker) end
end

local grown, taken = {}, {}

local function enqueue(lane, queue, ...)
  grown[queue] = grown[queue] or key(queue)
  if not lane then return redis.call("XADD", grown[queue], "*", ...) end
  grown[NESTED .. queue] = true
  return lane .. redis.call("XADD", key(lane, queue), "*", ...)
end

local function dequeue(queue, entry)
  local stream, position = locate(queue, entry)
  local entries = taken[stream]
  if entries then entries[#entries + 1] = position else taken[stream] = {position} end
end

-- For an entry that its call or agent no longer points to. If it was claimed from a primary that has since been
-- replaced, its id may be another's here.
local function dequeue_stale(queue, entry, subject)
  local fields = entry_fields(queue, entry)
  if not fields or (fields.call or fields.agent or "") == subject then dequeue(queue, entry) end
end

-- The worker that an entry was delivered to, if any.
local function holder(queue, entry)
  local stream, position = locate(queue, entry)
  local pending = redis.pcall("XPENDING", key(stream), GROUP, position, position, 1)
  return pending[1] and pending[1][2]
end

-- The ids of up to `count` of the entries that a worker holds in `lanes`, in order.
local function held_by(lanes, queue, worker, count, after)
  local ids = {}
  local resumed, position = locate(queue, after or "")
  for _, lane in ipairs(lanes) do
    if #ids < count and (not after or resumed == lane .. queue) then
      local from = after and "(" .. position or "-"
      for _, pending in ipairs(redis.pcall("XPENDING", key(lane, queue), GROUP, from, "+", count - #ids, worker)) do
        ids[#ids + 1] = lane .. pending[1]
      end
      after = nil
    end
  end
  return ids
end

local function forget_consumer(queue, worker)
  for _, lane in ipairs(LANES) do redis.pcall("XGROUP", "DELCONSUMER", key(lane, queue), GROUP, worker) end
end

local function read_unread(stream, worker, count)
  local found = redis.pcall("XREADGROUP", "GROUP", GROUP, worker, "COUNT", count, "STREAMS", stream, ">")
  if found and found.err then
    -- A lane has no group until it is first used, and someone may have deleted a stream.
    if redis.call("EXISTS", stream) == 0 then return NONE end
    redis.call("XGROUP", "CREATE", stream, GROUP, "0")
    return read_unread(stream, worker, count)
  end
  return found and found[1] and found[1][2] or NONE
end

-- Adds to `entries`, up to `count` in all. Gives whether the lane may have more.
local function take_unread(lane, queue, worker, count, entries)
  local stream = key(lane, queue)
  local found, more = page(count - #entries, function(chunk) return read_unread(stream, worker, chunk) end, true)
  for i = 1, #found do
    if lane ~= "" then found[i][1] = lane .. found[i][1] end
    entries[#entries + 1] = found[i]
  end
  return more
end

local function set_aside(queue, entry)
  local stream, position = locate(queue, entry)
  redis.call("XCLAIM", key(stream), GROUP, ASIDE, 0, position, "JUSTID")
end

local function take_aside(lanes, queue, worker, count)
  local entries = {}
  for _, id in ipairs(held_by(lanes, queue, ASIDE, count)) do
    local stream, position = locate(queue, id)
    local entry = redis.call("XCLAIM", key(stream), GROUP, worker, 0, position)[1]
    entries[#entries + 1] = entry and {id, entry[2]}
  end
  return entries
end

-- How many entries there are, how many workers hold, how many are set aside, and the age in ms of the oldest unread one.
local function queue_counts(queue)
  local length, held, aside, lag = 0, 0, 0, 0
  for _, lane in ipairs(LANES) do
    local pending = redis.pcall("XPENDING", key(lane, queue), GROUP)
    for _, consumer in ipairs(pending[4] or NONE) do
      if consumer[1] == ASIDE then aside = aside + consumer[2] else held = held + consumer[2] end
    end
    -- An entry that has been read is pending or deleted, so those after the last pending one are the unread.
    local unread = redis.call("XRANGE", key(lane, queue), "(" .. (pending[3] or "0-0"), "+", "COUNT", 1)[1]
    length, lag = length + lane_length(lane, queue), math.max(lag, unread and now() - time_of(unread[1]) or 0)
  end
  return length, held, aside, lag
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
