-- Read the namespace's format and number of shards, fixing them if it is new.
-- Command  reads.OpenNamespace
-- Reply    format, shards; or nothing, if it is new and `must_exist`

return each(function(command)
  if redis.call("HEXISTS", key("namespace"), "importing") == 1 then
    return {"unavailable", "this namespace is being imported, or its import was cut short. Wait for it, or import again."}
  end
  -- Redis gives a new ACL user no channels. Every other script would find that out only after its writes.
  if type(redis.pcall("PUBLISH", context.channel .. "to:nobody", "")) == "table" then
    return {"unavailable", "this Redis user may not publish: add the ACL rules &" .. context.channel .. "* and +publish"}
  end
  if redis.call("EXISTS", key("namespace")) == 0 then
    if command.must_exist then return {"ok"} end
    redis.call("HSET", key("namespace"), "format", command.format, "shards", command.shards)
  end
  return {"ok", unpack(redis.call("HMGET", key("namespace"), "format", "shards"))}
end)
