--@include leases
--@include budgets
-- Count what an agent's steps have used, once its worker can no longer commit for it.
-- Command  budgets.Settle
-- Events   agent.exited, if that passes its budget

local REPEATS_MS = 600000

return each(function(command)
  local charge = command.charge
  -- It was in a commit whose fate its worker does not know. Only another owner could have covered that one's mark.
  if command.sent_by and (head_of(command.agent).charged == charge.id or not holds_lease(command.sent_by)) then return OK end
  if not redis.call("SET", key("sent:", charge.id), "", "NX", "PX", whole(REPEATS_MS)) then return OK end
  charge.agent, charge.lineage, charge.above = command.agent, command.lineage, command.above
  file_usage(command.spender, charge)
  return deliver_charge(charge)
end)
