--@include queues
-- Leave new agents that must wait for a rate under the consumer "aside", where they hold up no agent that resumes.
-- Command  limits.SetAside

return each(function(command)
  for _, entry in ipairs(command.entries) do
    if holder(command.queue, entry) == command.worker then
      redis.call("XCLAIM", key(command.queue), GROUP, "aside", 0, entry, "JUSTID")
    end
  end
  wake(command.queue)
  return {"ok"}
end)
