--@include feed
--@include milestones
-- Appending to an agent's log.

local function mark(head, what, position)
  if not head[what] then
    set(head, what, position)
    reach(head, what)
  end
end

-- `fields` is a flat list that begins with "type". A public event also goes to the feed, under the same id.
local function append(head, fields, public)
  local position = redis.call("XADD", key("log:", head.name), "*", unpack(fields))
  set(head, "last", position)
  if public then
    local id = head.generation .. "." .. position
    local event = {
      "type", fields[2], "agent", head.name, "id", id, "kind", head.kind, "generation", head.generation,
      unpack(fields, 3),
    }
    publish((head.parent or head.headers) and copy_fields(event, head, {"parent", "headers"}) or event)
  end
  reach(head, "log")

  local event_type = fields[2]
  if event_type == "agent.result" then
    mark(head, "result", position)
    if to_table(fields).final == "true" then mark(head, "final", position) end
  elseif event_type == "agent.ready" then
    mark(head, "ready", position)
  elseif event_type == "message.replied" then
    local what = "reply:" .. to_table(fields).message_id
    redis.call("SET", key(what), position, "NX", "PX", context.call_retention)
    reach(head, what)
  end
  return position
end
