--@include leases
--@include budgets
-- Hold part of one budget for a request, or give that back unused.
-- Command  budgets.Reserve
-- Reply    "held"; "passed", and how; "paused"; or "full", and the workers that hold part of it and have lost their leases
-- Events   agent.exited or agent.paused, if the budget has nothing left

local function fits(head, wanted)
  local tokens, usd = used(head)
  tokens, usd = tokens + tonumber(head.held_tokens or 0), usd + tonumber(head.held_nano_usd or 0)
  return (not head.max_tokens or tokens + wanted.tokens <= tonumber(head.max_tokens))
    and (not head.max_nano_usd or usd + wanted.nano_usd <= tonumber(head.max_nano_usd))
end

-- Takes what is wanted out of the reservation of a step that the request is part of. One that is too small is given
-- up: that step waits for the request, so it must hold nothing while the request waits for others. So is one that
-- reaches past the budget, or many requests could pass it together.
local function draw(head, wanted)
  for _, id in ipairs(wanted.within or NONE) do
    local tokens, usd = held(head, id)
    if tokens then
      free(head, id)
      local is_covered = fits(head, {tokens = tokens, nano_usd = usd})
      tokens, usd = tokens - wanted.tokens, usd - wanted.nano_usd
      if is_covered and (tokens >= 0 or not head.max_tokens) and (usd >= 0 or not head.max_nano_usd) then
        hold(head, id, math.max(0, tokens), math.max(0, usd))
        return true
      end
    end
  end
end

local function reclaim(head, worker)
  for _, item in ipairs(open_items(ledger(head, "held") .. worker .. "\t")) do
    free(head, worker .. "\t" .. string.match(item, "[^\t]*"))
  end
end

-- It reads one reservation of each worker.
local function lost_holders(head)
  local start, after, lost = ledger(head, "held"), "", {}
  local stop = "(" .. string.sub(start, 1, -2) .. "\n"
  while true do
    local item = redis.call("ZRANGEBYLEX", key("open"), "(" .. start .. after, stop, "LIMIT", 0, 1)[1]
    if not item then return lost end
    local worker = string.match(item, "[^\t]*", #start + 1)
    if not holds_lease(worker) then lost[#lost + 1] = worker end
    after = worker .. "\n"
  end
end

local HELD = {"ok", "held"}

return each(function(command)
  local head = head_of(command.agent)
  if account_of(head) ~= command.account then return HELD end -- It was replaced, and its budget with it.
  if command.unused then
    free(head, command.id)
    return HELD
  end
  if not holds_lease(command.worker) then return LOST end
  if held(head, command.id) then return HELD end

  local passed, short_of = passed_budget(head, NONE, command)
  passed = head.overspent or passed
  if passed then enforce(head, passed, short_of) end
  if head.short_of then
    set(head, "wanted", 1)
    return {"ok", "paused"}
  end
  if passed then return {"ok", "passed", ancestors_error(head, passed)} end
  if command.tokens + command.nano_usd == 0 then return HELD end
  for _, worker in ipairs(command.reclaim or NONE) do
    if not holds_lease(worker) then reclaim(head, worker) end
  end
  if draw(head, command) or not head.held or fits(head, command) then
    hold(head, command.id, command.tokens, command.nano_usd)
    return HELD
  end
  set(head, "wanted", 1)
  return {"ok", "full", "", lost_holders(head)}
end)
