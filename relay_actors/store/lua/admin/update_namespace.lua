-- Raise the namespace's format, store its retention, and tell every process to read them again.
-- Command  namespace.UpdateNamespace

return each(function(command)
  local format = tonumber(redis.call("HGET", key("namespace"), "format"))
  if not format then return OK end
  redis.call("HSET", key("namespace"), "format", whole(math.max(format, command.format)))
  for name, value in pairs(command.retention) do redis.call("HSET", key("namespace"), name, whole(value)) end
  redis.call("PUBLISH", context.channel .. "namespace", "")
  return OK
end)
