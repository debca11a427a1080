--@include archive
-- Put back the head of a run that only the archive has, so that it can be retried, unless the name has been taken.
-- Command  archive.Restore

-- These tell of keys that went with the head.
local GONE = {
  "inbox", "mail", "letters", "has_children", "holds", "has_ledger", "held", "held_tokens", "held_nano_usd", "expired",
}

return each(function(command)
  local head = head_of(command.agent)
  if head.generation or head.foreign then return OK end
  for field, value in pairs(cjson.decode(command.head)) do set(head, field, value) end
  for _, field in ipairs(GONE) do set(head, field, nil) end
  for field, entry in pairs(command.marked) do redis.call("HSET", key("past:", head.name), field, entry) end
  schedule(timer("type", "expire", "agent", head.name, "generation", head.generation), context.agent_retention)
  file_run(head, head, true)
  return OK
end)
