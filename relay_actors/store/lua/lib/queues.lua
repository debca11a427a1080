--@include pages
--@include lines
-- Queues: an action's mailbox, or a kind's ready queue. Only this file knows that each is streams with one group.
--
-- An entry is delivered once, to one worker. Work that changes hands gets a new entry, so the entry's id is the
-- epoch that fences its owner.
--
-- A queue has lanes. A lane is what its stream's name and its entries' ids begin with. The plain ones are read in this
-- order: work that a dead or stopping worker has RETURNED; NESTED work, which running work has started or woken; work
-- that has BEGUN, or that such work starts; and the backlog. The first two are the front, which alone may have a slot
-- that is lent, and is named as the second. Work with a tenant or a priority is in MARKED instead, and in a line.
--
-- `backlog` has the name of each stream that may have entries to take.

local RETURNED, NESTED, BEGUN, MARKED = "returned:", "nested:", "begun:", "marked:"
local LANES = {RETURNED, NESTED, BEGUN, "", MARKED}
local RANK_OF = {[RETURNED] = 0, [NESTED] = 1, [BEGUN] = 2, [""] = 3}

local GROUP = "workers"
-- An entry that was handed back stays pending under this consumer, and is found through its line.
local ASIDE = "lines"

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

-- Before a queue's name, in `idle`: see lib/offers.lua.
local OFFER = "offer\t"

-- By name: the queues and fronts whose workers are to be woken; and the streams that have grown, with their queues.
local woken = deferred(function(woken)
  for queue in pairs(woken) do wake(queue) end
end)
local grown = deferred(function(grown)
  local streams = {}
  for stream in pairs(grown) do streams[#streams + 1] = stream end
  redis.call("SADD", key("backlog"), unpack(streams))
end)
local latest_entry = nil

local function note_grown(queue, lane, is_front)
  grown[lane .. queue], woken[queue] = queue, true
  if is_front then woken[NESTED .. queue] = true end
end

local function is_marked(work) return work.tenant or work.priority end

-- The entries of a batch mostly go where the last did.
local last_lane, last_queue, last_stream = nil, nil, nil

-- `work` has the tenant and the priority, which must also be among the fields. With a `section`, it waits there.
local function enqueue(lane, queue, work, section, ...)
  if not lane or (lane == BEGUN and context.format == 1) then lane = "" end -- Workers of format 1 read no other.
  local rank = RANK_OF[lane]
  if lane == RETURNED or not (section or is_marked(work)) then
    if lane ~= last_lane or queue ~= last_queue then
      last_lane, last_queue, last_stream = lane, queue, key(lane, queue)
      note_grown(queue, lane, rank <= 1)
    end
    latest_entry = redis.call("XADD", last_stream, "*", ...)
    if lane ~= "" then latest_entry = lane .. latest_entry end
    return latest_entry
  end
  note_grown(queue, MARKED, rank <= 1)
  local entry = MARKED .. redis.call("XADD", key(MARKED, queue), "*", "rank", rank, ...)
  line_up(queue, section or "", work.tenant or "", PRIORITY_OF[work.priority] or NORMAL, rank, entry)
  return entry
end

-- How many of the same tenant wait with marked work that would otherwise go in that lane.
local function crowd_of(lane, queue, work)
  save_lines()
  local start = lines_of(queue, "", work.tenant or "")
  return count_from(lane == "" and start or start .. (PRIORITY_OF[work.priority] or NORMAL) .. "\t" .. RANK_OF[lane] .. "\t")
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

-- A lane has no group until it is first used, and someone may have deleted a stream.
local function with_group(stream, ...)
  local found = redis.pcall(...)
  if not (found and found.err) then return found end
  if redis.call("EXISTS", stream) == 0 then return end
  redis.call("XGROUP", "CREATE", stream, GROUP, "0")
  return redis.call(...)
end

-- Notes in `claim.has` which lanes may have entries.
local function read_flags(claim)
  local queue = claim.queue
  local flags = redis.call("SMISMEMBER", key("backlog"), RETURNED .. queue, NESTED .. queue, BEGUN .. queue, queue, MARKED .. queue)
  claim.has = {}
  for i = 1, #LANES do claim.has[LANES[i]] = flags[i] == 1 end
  -- Only an entry that was added by hand can be there unflagged.
  if flags[1] + flags[2] + flags[3] + flags[5] == 0 then claim.has[""] = true end
end

local function note_empty(claim, lane)
  claim.has[lane], claim.emptied = false, claim.emptied or {}
  table.insert(claim.emptied, lane .. claim.queue)
end

-- Adds to `entries`, up to `count` in all. Gives whether the lane may have more.
local function take_lane(claim, lane, count, entries)
  local stream = key(lane, claim.queue)
  local found, more = page(count - #entries, function(chunk)
    local read = with_group(stream, "XREADGROUP", "GROUP", GROUP, claim.worker, "COUNT", chunk, "STREAMS", stream, ">")
    return read and read[1] and read[1][2] or NONE
  end, true)
  for i = 1, #found do
    if lane ~= "" then found[i][1] = lane .. found[i][1] end
    entries[#entries + 1] = found[i]
  end
  if not more then note_empty(claim, lane) end
  return more
end

local function may_have_plain(claim) return claim.has[NESTED] or not claim.front and (claim.has[BEGUN] or claim.has[""]) end

local function take_plain(claim, count, entries)
  for _, lane in ipairs(claim.front and {NESTED} or claim.backlog_first and {"", NESTED, BEGUN} or {NESTED, BEGUN, ""}) do
    if claim.has[lane] and take_lane(claim, lane, count, entries) then return true end
  end
end

-- One that a line points to, unless it has ended meanwhile.
local function take_entry(queue, id, worker)
  local name, position = locate(queue, id)
  local entry = (with_group(key(name), "XCLAIM", key(name), GROUP, worker, 0, position, "FORCE") or NONE)[1]
  if not entry then return end
  replied = replied + size_of(entry[2])
  return {id, entry[2]}
end

local function set_aside(queue, section, entry)
  local fields, stream, position = entry_fields(queue, entry), locate(queue, entry)
  if not fields then return end
  local rank = tonumber(fields.rank) or RANK_OF[string.match(entry, "^%a+:") or ""]
  redis.call("XCLAIM", key(stream), GROUP, ASIDE, 0, position, "JUSTID")
  line_up(queue, section, fields.tenant or "", PRIORITY_OF[fields.priority] or NORMAL, rank, entry)
  grown[MARKED .. queue] = queue
end

-- How many entries there are, how many workers hold, and the age in ms of the oldest unread one of the plain lanes.
local function queue_counts(queue)
  local length, held, lag = 0, 0, 0
  for _, lane in ipairs(LANES) do
    local pending = redis.pcall("XPENDING", key(lane, queue), GROUP)
    for _, consumer in ipairs(pending[4] or NONE) do
      if consumer[1] ~= ASIDE then held = held + consumer[2] end
    end
    -- An entry that has been read is pending or deleted, so those after the last pending one are the unread.
    local unread = lane ~= MARKED and redis.call("XRANGE", key(lane, queue), "(" .. (pending[3] or "0-0"), "+", "COUNT", 1)[1]
    length, lag = length + lane_length(lane, queue), math.max(lag, unread and now() - time_of(unread[1]) or 0)
  end
  return length, held, lag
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

local function delete_entries(by_stream)
  for queue, entries in pairs(by_stream) do
    local delivered = redis.pcall("XACK", key(queue), GROUP, unpack(entries))
    if string.sub(queue, 1, #MARKED) == MARKED then
      redis.call("XDEL", key(queue), unpack(entries)) -- They are not taken in order.
    elseif delivered == #entries and delivered >= WORTH_A_TRIM then
      delete_delivered(key(queue), entries)
    elseif redis.call("XDEL", key(queue), unpack(entries)) ~= delivered then
      recount_lag(key(queue))
    end
  end
end

local taken = deferred(delete_entries)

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
