--@include queues
-- Choosing the entries of a queue that start next, when tenants or priorities are among them. See lib/lines.lua.

-- High, normal and low have 16, 4 and 1 of these turns. One that has nothing waiting is passed over.
local SHARES = {1, 1, 2, 1, 1, 1, 1, 2, 1, 1, 3, 1, 1, 2, 1, 1, 1, 1, 2, 1, 1}

-- Work with no tenant and a normal priority is a line too, though most of its entries are in the plain lanes.
local function open_line(claim, tenant, priority)
  local ranks = claim.front and {{0, 2}} or claim.backlog_first and {{3, 4}, {0, 3}} or {{0, 4}}
  local start, ranges = lines_of(claim.queue, claim.section, tenant) .. priority .. "\t", {}
  for i, rank in ipairs(ranks) do ranges[i] = {"[" .. start .. rank[1], "(" .. start .. rank[2]} end
  local is_plain = tenant == "" and priority == NORMAL and claim.section == ""
  return {tenant = tenant, priority = priority, ranges = ranges, members = NONE, at = 1, taken = 0, is_plain = is_plain}
end

local function next_member(line, share)
  while not line.members[line.at] and line.ranges[1] do
    local range = line.ranges[1]
    line.members, line.at = redis.call("ZRANGEBYLEX", key("lines"), range[1], range[2], "LIMIT", 0, share + 1), 1
    if #line.members > share then range[1] = "(" .. line.members[#line.members] else table.remove(line.ranges, 1) end
  end
  line.at = line.at + 1
  return line.members[line.at - 1]
end

-- Gives whether the line may have more. A member whose entry was cancelled is dropped here.
local function take_one(claim, line, share, entries, used)
  local member = next_member(line, share)
  if not member then return line.is_plain and take_plain(claim, #entries + 1, entries) end
  used[#used + 1] = member
  entries[#entries + 1] = take_entry(claim.queue, string.match(member, "[^\t]*$"), claim.worker)
  return line.members[line.at] or line.ranges[1] or line.is_plain
end

-- Each band is a list of lines in the order of their turns. One that is `cut` has others behind them, which this claim
-- does not know. Gives whether there may be more, the lines that were served, in order, and those that are empty.
local function deal(claim, bands, entries)
  local used, served, emptied, more = {}, {}, {}, false
  local share = math.ceil(claim.count / math.max(1, #bands[1] + #bands[2] + #bands[3]))
  while bands[1][1] or bands[2][1] or bands[3][1] do
    more = more or #entries == claim.count or replied >= BUDGET or #used >= PAGE
    if more then break end
    repeat claim.turn = claim.turn % #SHARES + 1 until bands[SHARES[claim.turn]][1]
    local band = bands[SHARES[claim.turn]]
    local line = table.remove(band, 1)
    if take_one(claim, line, share, entries, used) then
      served[#served + 1], line.taken = line, line.taken + 1
      if band.cut or line.taken == claim.most then band.cut = true else band[#band + 1] = line end
    else
      emptied[#emptied + 1] = line
    end
    more = band.cut and not band[1]
  end
  if used[1] then redis.call("ZREM", key("lines"), unpack(used)) end
  return more, served, emptied
end

local function lines_in_turn(claim, priority, dropped)
  local turns, band = key("turns:", claim.queue), {}
  local from, to = band_range(band_of(claim.section, claim.front, priority))
  local names = redis.call("ZRANGEBYSCORE", turns, from, to, "LIMIT", 0, claim.count + 1)
  band.cut = #names > claim.count
  for _, name in ipairs(names) do
    local line = open_line(claim, string.match(name, "\t([^\t]*)\t%d$"), priority)
    local is_held = claim.most and redis.call("ZSCORE", turns, hold_name(claim.section, line.tenant))
    table.insert(is_held and dropped or band, line)
  end
  return band
end

local function take_in_turn(claim, entries)
  local queue, section, turns = claim.queue, claim.section, key("turns:", claim.queue)
  local lapsed = redis.call("ZRANGEBYSCORE", turns, whole(HOLDS * BAND_WIDTH), whole(HOLDS * BAND_WIDTH + now()), "LIMIT", 0, 64)
  for _, name in ipairs(lapsed) do lift_hold(queue, string.match(name, "\t(.*)\t(.*)")) end
  if section == "" and may_have_plain(claim) then give_turn(queue, "", claim.front, "", NORMAL) end
  save_lines()

  local bands, held = {}, {}
  for priority = 1, 3 do bands[priority] = lines_in_turn(claim, priority, held) end
  local is_cut = bands[1].cut or bands[2].cut or bands[3].cut
  local more, served, emptied = deal(claim, bands, entries)

  local moved, dropped = {}, {}
  for _, line in ipairs(served) do
    moved[#moved + 1] = back_of(queue, band_of(section, claim.front, line.priority))
    moved[#moved + 1] = line_name(section, claim.front, line.tenant, line.priority)
  end
  for _, line in ipairs(held) do emptied[#emptied + 1] = line end
  for _, line in ipairs(emptied) do
    dropped[#dropped + 1] = line_name(section, true, line.tenant, line.priority)
    if not claim.front then dropped[#dropped + 1] = line_name(section, false, line.tenant, line.priority) end
  end
  if moved[1] then redis.call("ZADD", turns, unpack(moved)) end
  if dropped[1] then redis.call("ZREM", turns, unpack(dropped)) end
  return more or is_cut or #lapsed == 64
end

-- For a worker that has got permits of a tenant that is held back. With none left to take, the hold is over.
local function take_held(claim, entries)
  local bands = {}
  for priority = 1, 3 do bands[priority] = {open_line(claim, claim.tenant, priority)} end
  local more = claim.count > 0 and deal(claim, bands, entries)
  if more then hold_back(claim.queue, claim.section, claim.tenant) else lift_hold(claim.queue, claim.section, claim.tenant) end
  return more
end
