-- An agent's head: a hash that is read once in a batch, changed in memory and written at the end, with its index.

local heads, loaded, changes = {}, {}, {}

local function index_of(head)
  if not head.generation then return {} end
  local members = {["kind\t" .. head.kind] = true, ["state\t" .. head.state] = true}
  if head.parent then members["parent\t" .. head.parent] = true end
  return members
end

-- The head of that name. It has no `generation` if there is no such agent.
local function head_of(name)
  local head = heads[name]
  if not head then
    head = to_table(redis.call("HGETALL", key("agent:" .. name)))
    heads[name], loaded[name], changes[name] = head, index_of(head), {}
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
    if head[field] then copy_fields(written, head, {field}) else deleted[#deleted + 1] = field end
  end
  if #written > 0 then redis.call("HSET", key("agent:" .. head.name), unpack(written)) end
  if #deleted > 0 then redis.call("HDEL", key("agent:" .. head.name), unpack(deleted)) end
end

finally(function()
  local added, removed = {}, {}
  for name, head in pairs(heads) do
    if next(changes[name]) then
      save(head)
      local was, is = loaded[name], index_of(head)
      for member in pairs(was) do
        if not is[member] then removed[#removed + 1] = member .. "\t" .. name end
      end
      for member in pairs(is) do
        if not was[member] then
          added[#added + 1] = 0
          added[#added + 1] = member .. "\t" .. name
        end
      end
    end
  end
  if #removed > 0 then redis.call("ZREM", key("agents"), unpack(removed)) end
  if #added > 0 then redis.call("ZADD", key("agents"), unpack(added)) end
end)

local function no_agent(name) return {"not_found", "there is no agent named '" .. name .. "', or it has expired"} end
