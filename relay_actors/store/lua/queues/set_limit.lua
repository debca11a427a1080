-- Store numbers that replace those of the code, and tell every worker to read them again.
-- Command  limits.SetLimit

return each(function(command)
  local declared = redis.call("HGET", key("limits"), command.limit)
  if not declared then
    return {"not_found", "no worker has announced or used a limit named '" .. command.limit .. "' lately. `relay-actors limits` lists them."}
  end
  -- This counts as a use, or a sweep that has already read the overrides could forget the name.
  redis.call("HSET", key("limits"), command.limit, '{"used_at":' .. whole(now()) .. "," .. string.match(declared, '"name".*'))
  store_field(key("overrides"), command.limit .. "\t" .. command.tenant, command.numbers)
  redis.call("PUBLISH", context.channel .. "limits", "")
  return OK
end)
