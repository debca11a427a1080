-- Read the namespace's own record, and make it if that is asked for.
-- Command  namespace.OpenNamespace
-- Reply    its fields

return each(function(command)
  if redis.call("HEXISTS", key("namespace"), "importing") == 1 then
    return {"unavailable", "this namespace is being imported, or its import was cut short. Wait for it, or import again."}
  end
  -- Redis gives a new ACL user no channels. Every other script would find that out only after its writes.
  if type(redis.pcall("PUBLISH", context.channel .. "to:nobody", "")) == "table" then
    return {"unavailable", "this Redis user may not publish: add the ACL rules &" .. context.channel .. "* and +publish"}
  end
  if command.shards and redis.call("EXISTS", key("namespace")) == 0 then
    redis.call("HSET", key("namespace"), "format", command.format, "shards", command.shards)
    for name, value in pairs(command.retention or NONE) do redis.call("HSET", key("namespace"), name, whole(value)) end
    -- Processes that outlived its loss may know it with another number of shards.
    redis.call("PUBLISH", context.channel .. "namespace", "")
  end
  return {"ok", redis.call("HGETALL", key("namespace"))}
end)
