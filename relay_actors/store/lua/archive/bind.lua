-- Record which archive is the namespace's own, unless it has one, and tell every process.
-- Command  archive.Bind

return each(function(command)
  local namespace = key("namespace")
  if redis.call("EXISTS", namespace) == 1 and redis.call("HSETNX", namespace, "archive", command.id) == 1 then
    redis.call("HSET", namespace, "archive_at", command.label)
    store_field(namespace, "archive_owner", command.owner)
    redis.call("PUBLISH", context.channel .. "namespace", "")
  end
  return OK
end)
