--@include heads
-- Give an agent of format 1 its places in the index by time.
-- Command  index.Reindex

return each(function(command)
  local head = head_of(command.agent)
  if head.generation then set(head, "indexed", "1") end
  return OK
end)
