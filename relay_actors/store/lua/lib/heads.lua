--@include signals
--@include strings
-- An agent's head: a JSON object of strings that is read once in a batch, changed in memory and written at the end,
-- with its index. As a hash it would take three times as long to read.

local heads, changed, listed = {}, {}, {}

local INDEXED = {kind = true, state = true, parent = true}

-- The head of that name. It has no `generation` if there is no such agent.
local function head_of(name)
  local head = heads[name]
  if not head then
    local text = redis.call("GET", key("agent:", name))
    head = text and cjson.decode(text) or {}
    heads[name], head.name = head, name
  end
  return head
end

local function set(head, field, value)
  if type(value) == "number" then value = whole(value) end
  local old = head[field]
  if old == (value or nil) then return end
  head[field], changed[head] = value or nil, true
  if INDEXED[field] then
    if old then listed[field .. "\t" .. old .. "\t" .. head.name] = false end
    if value then listed[field .. "\t" .. value .. "\t" .. head.name] = true end
  end
end

local function clear(head)
  for field in pairs(head) do
    if field ~= "name" then set(head, field, nil) end
  end
end

finally(function()
  for head in pairs(changed) do
    local stored = key("agent:", head.name)
    head.name = nil
    if head.generation then write_later(stored, cjson.encode(head)) else redis.call("DEL", stored) end
  end
  local added, removed = {}, {}
  for member, is_listed in pairs(listed) do
    if is_listed then
      added[#added + 1] = "0"
      added[#added + 1] = member
    else
      removed[#removed + 1] = member
    end
  end
  if #removed > 0 then redis.call("ZREM", key("agents"), unpack(removed)) end
  if #added > 0 then redis.call("ZADD", key("agents"), unpack(added)) end
end)

-- The one way that a script reads an old entry of a log. It asks only for positions that a head or a `reply:` key
-- marks, so those are the entries that must stay in Redis for as long as the mark does.
local function log_entry(head, position) return entry_at(key("log:", head.name), position) end

local function no_agent(name) return {"not_found", "there is no agent named '" .. name .. "', or it has expired"} end
