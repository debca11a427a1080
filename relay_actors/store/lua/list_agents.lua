-- Read a page of one section of the index of agents.
-- Command  agents.ListAgents
-- Reply    members

return each(function(command)
  -- A section ends in a tab, and a newline is the next byte.
  local from, to = "(" .. (command.after or command.section), "(" .. string.sub(command.section, 1, -2) .. "\n"
  return {"ok", redis.call("ZRANGEBYLEX", key("agents"), from, to, "LIMIT", 0, command.count)}
end)
