--@include heads
-- Read a page of an agent's attached, running children.
-- Command  control.ReadChildren
-- Reply    the cursor of the next page, or "0"; each child's name and generation, and its score

return each(function(command)
  if not head_of(command.agent).has_children then return {"ok", "0", NONE} end
  return {"ok", unpack(redis.call("ZSCAN", key("children:", command.agent), command.cursor, "COUNT", PAGE))}
end)
