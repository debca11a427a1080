--@include aside
-- Hand back claimed entries, to wait for a rate.
-- Command  limits.SetAside

return each(function(command)
  for _, entry in ipairs(command.entries) do
    if holder(command.queue, entry) == command.worker then
      redis.call("XCLAIM", key(command.queue), GROUP, ASIDE, 0, entry, "JUSTID")
    end
  end
  wake(command.queue)
  return {"ok"}
end)
