-- Read a page of the calls that an agent has made with `ctx.call`, and still waits for.
-- Command  agents.ReadAwaitedCalls
-- Reply    their ids

return each(function(command)
  local calls = {}
  for _, dependant in ipairs(redis.call("ZRANGE", key("children:", command.agent), -PAGE, -1)) do
    local effect = string.match(dependant, "(.*)\t$")
    calls[#calls + 1] = effect and cjson.decode(effect).call
  end
  return {"ok", calls}
end)
