-- Fair order: the lines in which tenants' entries of a queue wait, and whose turn it is. lib/fairness.lua serves them.
--
-- `lines` is a set in order of text. A member is a queue, a section, a tenant, a priority, a rank, a position that sorts
-- and an entry's id, parted by tabs. The usual section is "". New agents that wait for a rate are in NEW, and any other
-- has the agents whose steps wait for the limits that it names.
--
-- `turns:QUEUE` has the lines that may have entries, each once for any slot and once for one that is lent. A score is a
-- band, and a place in it. A tenant that is at its limit has a hold in place of its lines, scored by when that lapses.

local NEW = "new"
local PRIORITY_OF = {high = 1, low = 3}
local NORMAL = 2

local BAND_WIDTH, HOLDS = 1e13, 12
-- The worker that holds a tenant back serves it as permits come. Should that worker die, the hold lapses.
local HOLD_MS = 5000

local function lines_of(queue, section, tenant) return queue .. "\t" .. section .. "\t" .. tenant .. "\t" end

local function members_from(start, count)
  return redis.call("ZRANGEBYLEX", key("lines"), "[" .. start, "(" .. string.sub(start, 1, -2) .. "\n", "LIMIT", 0, count)
end

local function count_from(start) return redis.call("ZLEXCOUNT", key("lines"), "[" .. start, "(" .. string.sub(start, 1, -2) .. "\n") end

local function takes_turns(section) return section == "" or section == NEW end

local function band_of(section, front, priority) return (section == NEW and 6 or 0) + (front and 3 or 0) + priority - 1 end

local function band_range(first, last) return whole(first * BAND_WIDTH), "(" .. whole(((last or first) + 1) * BAND_WIDTH) end

local function line_name(section, front, tenant, priority)
  return (front and "front\t" or "any\t") .. section .. "\t" .. tenant .. "\t" .. priority
end

local function hold_name(section, tenant) return "hold\t" .. section .. "\t" .. tenant end

local last_places = {}

local function back_of(queue, band)
  local known = queue .. band
  if not last_places[known] then
    local from, to = band_range(band)
    last_places[known] = tonumber(redis.call("ZREVRANGEBYSCORE", key("turns:", queue), to, from, "WITHSCORES", "LIMIT", 0, 1)[2] or from)
  end
  last_places[known] = last_places[known] + 1
  return whole(last_places[known])
end

local function save_members(flat)
  for at = 1, #flat, 2 * PAGE do redis.call("ZADD", key("lines"), unpack(flat, at, math.min(#flat, at + 2 * PAGE - 1))) end
  for at = #flat, 1, -1 do flat[at] = nil end
end

local function save_turns(by_queue)
  for queue, flat in pairs(by_queue) do
    redis.call("ZADD", key("turns:", queue), "NX", unpack(flat))
    by_queue[queue] = nil
  end
end

-- What this batch adds: members, and by queue the lines that are to have a turn if they have none.
local lined, joining = deferred(save_members), deferred(save_turns)

local function give_turn(queue, section, front, tenant, priority)
  local flat, name = joining[queue] or {}, line_name(section, front, tenant, priority)
  joining[queue] = flat
  if flat[name] then return end
  flat[name], flat[#flat + 1], flat[#flat + 2] = true, back_of(queue, band_of(section, front, priority)), name
end

local function save_lines()
  save_members(lined)
  save_turns(joining)
end

local function hold_back(queue, section, tenant)
  redis.call("ZADD", key("turns:", queue), whole(HOLDS * BAND_WIDTH + now() + HOLD_MS), hold_name(section, tenant))
end

-- Ranks 0 and 1 are the front, which may have a slot that is lent.
local function line_up(queue, section, tenant, priority, rank, entry)
  local ms, sequence = string.match(entry, "(%d+)-(%d+)")
  local place = string.format("%d\t%d\t%s%08d\t%s", priority, rank, ms, sequence, entry)
  lined[#lined + 1], lined[#lined + 2] = "0", lines_of(queue, section, tenant) .. place
  if not takes_turns(section) then return hold_back(queue, section, tenant) end
  give_turn(queue, section, false, tenant, priority)
  if rank <= 1 then give_turn(queue, section, true, tenant, priority) end
end

-- Where the lines take no turns, one agent goes back to find out what it waits for, and so does its next worker.
local function lift_hold(queue, section, tenant)
  redis.call("ZREM", key("turns:", queue), hold_name(section, tenant))
  local start = lines_of(queue, section, tenant)
  local first = members_from(start, 2)
  if first[1] and takes_turns(section) then
    for priority = 1, 3 do
      give_turn(queue, section, false, tenant, priority)
      give_turn(queue, section, true, tenant, priority)
    end
  elseif first[1] then
    local priority, rank, entry = string.match(first[1], "(%d)\t(%d)\t%d+\t([^\t]*)$")
    redis.call("ZREM", key("lines"), first[1])
    line_up(queue, "", tenant, tonumber(priority), tonumber(rank), entry)
    if first[2] then hold_back(queue, section, tenant) end
  end
end
