-- An agent's head: a hash that is read once in a batch, changed in memory and written at the end, with its index.

local heads, indexed, changes = {}, {}, {}

local INDEXED = {"kind", "state", "parent"}

-- The head of that name. It has no `generation` if there is no such agent.
local function head_of(name)
  local head = heads[name]
  if not head then
    head = to_table(redis.call("HGETALL", key("agent:", name)))
    heads[name], indexed[name], changes[name] = head, {head.kind, head.state, head.parent}, {}
    head.name = name
  end
  return head
end

local function set(head, field, value)
  if type(value) == "number" then value = whole(value) end
  value = value or nil
  if head[field] ~= value then
    head[field] = value
    changes[head.name][field] = true
  end
end

local function clear(head)
  for field in pairs(head) do
    if field ~= "name" then set(head, field, nil) end
  end
end

local function save(head)
  local written, deleted = {}, {}
  for field in pairs(changes[head.name]) do
    if head[field] then
      written[#written + 1] = field
      written[#written + 1] = head[field]
    else
      deleted[#deleted + 1] = field
    end
  end
  if #written > 0 then redis.call("HSET", key("agent:", head.name), unpack(written)) end
  if #deleted > 0 then redis.call("HDEL", key("agent:", head.name), unpack(deleted)) end
end

finally(function()
  local added, removed = {}, {}
  for name, head in pairs(heads) do
    if next(changes[name]) then save(head) end
    for i, field in ipairs(INDEXED) do
      local was, is = indexed[name][i], head[field]
      if was ~= is then
        if was then removed[#removed + 1] = field .. "\t" .. was .. "\t" .. name end
        if is then
          added[#added + 1] = "0"
          added[#added + 1] = field .. "\t" .. is .. "\t" .. name
        end
      end
    end
  end
  if #removed > 0 then redis.call("ZREM", key("agents"), unpack(removed)) end
  if #added > 0 then redis.call("ZADD", key("agents"), unpack(added)) end
end)

local function no_agent(name) return {"not_found", "there is no agent named '" .. name .. "', or it has expired"} end
