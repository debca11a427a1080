-- Read the namespace's format and number of shards, fixing them if it is new.
-- Command  namespace.OpenNamespace
-- Reply    format, shards

return each(function(command)
  if redis.call("EXISTS", key("namespace")) == 0 then
    redis.call("HSET", key("namespace"), "format", command.format, "shards", command.shards)
  end
  return {"ok", unpack(redis.call("HMGET", key("namespace"), "format", "shards"))}
end)
