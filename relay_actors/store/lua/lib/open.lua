--@include heads
-- What living agents have open: questions, timeouts, waiters, and effects that undo their own waits.
--
-- `open` is a set in order of text. A member is an agent's name and generation, a sort, and the item, parted by tabs,
-- so one item costs the same however many there are. `head.holds` lists the sorts that it has had.

local function section(name, generation, sort) return name .. "\t" .. generation .. "\t" .. sort .. "\t" end

local function holds(head, sort) return head.holds and string.find(head.holds, sort, 1, true) end

local function add_open(head, sort, item)
  redis.call("ZADD", key("open"), 0, section(head.name, head.generation, sort) .. item)
  if not holds(head, sort) then set(head, "holds", with_line(head.holds, sort)) end
end

local function remove_open(head, sort, item)
  if holds(head, sort) then redis.call("ZREM", key("open"), section(head.name, head.generation, sort) .. item) end
end

-- A page of what follows `start` in the members that begin with it, between two such items if they are given.
local function open_items(start, after, below)
  local stop = below and start .. below or string.sub(start, 1, -2) .. "\n"
  local items = redis.call("ZRANGEBYLEX", key("open"), "(" .. start .. (after or ""), "(" .. stop, "LIMIT", 0, PAGE)
  for i, member in ipairs(items) do items[i] = string.sub(member, #start + 1) end
  return items
end

-- Takes out such items and visits each, for as long as the batch has room. Gives whether any may be left.
local function take_open(start, visit)
  local items = open_items(start)
  for i, item in ipairs(items) do
    if i > 1 and replied >= BUDGET then return true end
    redis.call("ZREM", key("open"), start .. item)
    visit(item)
  end
  return #items == PAGE
end
