--@include queues
-- Hand back claimed entries, to wait for a rate.
-- Command  workers.SetAside

return each(function(command)
  for _, entry in ipairs(command.entries) do
    if holder(command.queue, entry) == command.worker then set_aside(command.queue, entry) end
  end
  wake(command.queue)
  wake(NESTED .. command.queue)
  return OK
end)
