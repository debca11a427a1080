--@include archive
--@include feed
--@include milestones
-- Appending to an agent's log.

local function mark(head, what, position)
  if not head[what] then
    set(head, what, position)
    reach(head, what)
  end
end

local HEAD_DETAILS = {"parent", "headers", "tenant", "labels"}

local function publish_entry(head, position, event_type, ...)
  local id = head.generation .. "." .. position
  publish("type", event_type, "agent", head.name, "id", id, "kind", head.kind, "generation", head.generation, ...)
end

-- `fields` is a flat list that begins with "type". A public event also goes to the feed, under the same id.
local function append(head, fields, public)
  local position = redis.call("XADD", key("log:", head.name), head.moved and next_position(head) or "*", unpack(fields))
  set(head, "last", position)
  if public and (head.parent or head.headers or head.tenant or head.labels) then
    publish_entry(head, position, unpack(copy_fields({unpack(fields, 2)}, head, HEAD_DETAILS)))
  elseif public then
    publish_entry(head, position, unpack(fields, 2))
  end
  reach(head, "log")

  local event_type = fields[2]
  if event_type == "agent.result" then
    mark(head, "result", position)
    if field_in(fields, "final") == "true" then mark(head, "final", position) end
  elseif event_type == "agent.ready" then
    mark(head, "ready", position)
  elseif event_type == "message.replied" then
    local id = field_in(fields, "message_id")
    redis.call("SET", key("reply:", id), position, "NX", "PX", whole(context.call_retention))
    reach(head, "reply", id)
  end
  return position
end
