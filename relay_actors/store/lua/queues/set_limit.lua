-- Store numbers that replace those of the code, and tell every worker to read them again.
-- Command  limits.SetLimit

return each(function(command)
  if redis.call("HEXISTS", key("limits"), command.limit) == 0 then
    return {"not_found", "no worker has announced or used a limit named '" .. command.limit .. "'. `relay-actors limits` lists them."}
  end
  store_field(key("overrides"), command.limit .. "\t" .. command.tenant, command.numbers)
  redis.call("PUBLISH", context.channel .. "limits", "")
  return OK
end)
