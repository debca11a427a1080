--@include control
-- Counting usage up a tree, and stopping or pausing the tree whose budget it passes.
--
-- A reservation is an item of a budget's ledger: its id, which begins with its worker's, its tokens and its money.
-- The head has their number and their sums. Usage carries the ids that it frees from one ancestor to the next, so no
-- budget ever sees room that has been used.
--
-- A budget that has ended its tree is `overspent`. One that has paused it is `short_of` "tokens" or "nano_usd", as its
-- `shortage` tells. Its name is then a line of `unfunded` in its own agent and in each loose descendant.

-- How a budget is passed, if it is, and in what: that in `raised`, or else the agent's own. One with nothing left
-- counts as passed for a request that has `wanted` some.
local function passed_budget(head, raised, wanted)
  local tokens, usd = used(head)
  local max_tokens, max_usd = raised.max_tokens or head.max_tokens, raised.max_nano_usd or head.max_nano_usd
  if max_tokens and tokens + math.min(1, wanted and wanted.tokens or 0) > tonumber(max_tokens) then
    return "it spent " .. whole(tokens) .. " tokens of a budget of " .. whole(tonumber(max_tokens)), "tokens"
  elseif max_usd and usd + math.min(1, wanted and wanted.nano_usd or 0) > tonumber(max_usd) then
    return "it spent $" .. usd / 1e9 .. " of a budget of $" .. tonumber(max_usd) / 1e9, "nano_usd"
  end
end

local function ancestors_error(head, passed) return "its ancestor '" .. head.name .. "' is out of budget: " .. passed end

-- Tells those who wait that there may be room.
local function announce_room(head)
  if not head.wanted then return end
  set(head, "wanted", nil)
  redis.call("PUBLISH", context.channel .. "budget:" .. head.name, "")
end

local function fund_member(budget, member, shortage)
  local name, generation = string.match(member, "(.*)\t(.*)")
  emit({type = "fund", agent = name, generation = generation, budget = budget, shortage = shortage})
end

local function fund(effect)
  local head, change = head_of(effect.agent), effect.shortage and with_line or without_line
  if not is_live(head, effect.generation) then return OK end
  set_pause(head, "unfunded", change(head.unfunded, effect.budget), effect.by, effect.shortage)
  return OK
end

-- Has a page of the loose descendants follow their budget into a pause or out of it. One that has gone lets them go.
local function fund_loose(effect)
  local head, start = head_of(effect.agent), section(effect.agent, "$" .. effect.account, "loose")
  local members, has_gone = open_items(start, effect.after), account_of(head) ~= effect.account
  for _, member in ipairs(members) do
    fund_member(head.name, member, not has_gone and head.shortage or nil)
    if has_gone then redis.call("ZREM", key("open"), start .. member) end
  end
  if #members == PAGE then emit({type = "fund_loose", agent = head.name, account = effect.account, after = members[PAGE]}) end
  return OK
end

local function set_shortage(head, passed, short_of, by)
  set(head, "shortage", passed and "'" .. head.name .. "' is out of budget: " .. passed)
  set(head, "short_of", short_of)
  fund({agent = head.name, generation = head.generation, budget = head.name, shortage = head.shortage, by = by})
  if head.has_ledger then fund_loose({agent = head.name, account = account_of(head)}) end
  announce_room(head)
end

local function stop_member(head, member, passed)
  local name, generation = string.match(member, "(.*)\t(.*)")
  emit({type = "overspent", agent = name, generation = generation, error = ancestors_error(head, passed)})
end

-- Stops a page of the loose descendants. Each leaves the list as it exits.
local function stop_loose(effect)
  local head = head_of(effect.agent)
  if account_of(head) ~= effect.account or not head.overspent then return OK end
  local members = open_items(ledger(head, "loose"), effect.after)
  for _, member in ipairs(members) do stop_member(head, member, head.overspent) end
  if #members == PAGE then emit({type = "stop_loose", agent = head.name, account = effect.account, after = members[PAGE]}) end
  return OK
end

local function enforce(head, passed, short_of)
  if head.on_exceeded == "pause" then return head.short_of or set_shortage(head, passed, short_of) end
  if head.state ~= "exited" then
    exit(head, "budget", {error = passed})
  elseif head.has_children then
    -- These were retried after it had ended.
    release_children(head.name, {serial = head.serial, lineage = head.lineage})
  end
  if head.overspent then return end
  set(head, "overspent", passed)
  if head.has_ledger then stop_loose({agent = head.name, account = account_of(head)}) end
end

local function overspent(effect)
  local head = head_of(effect.agent)
  if is_live(head, effect.generation) then exit(head, "budget", {error = effect.error}) end
  return OK
end

local function enlist(effect)
  local head = head_of(effect.agent)
  if account_of(head) ~= effect.account then return OK end
  redis.call("ZADD", key("open"), 0, ledger(head, "loose") .. effect.member)
  set(head, "has_ledger", 1)
  if head.overspent then stop_member(head, effect.member, head.overspent) end
  if head.short_of then fund_member(head.name, effect.member, head.shortage) end
  return OK
end

local function delist(effect)
  local head = head_of(effect.agent)
  if account_of(head) ~= effect.account then return OK end
  redis.call("ZREM", key("open"), ledger(head, "loose") .. effect.member)
  if head.expired and not has_loose(head) then emit({type = "expire", agent = head.name, generation = head.generation}) end
  return OK
end

local function add_held(head, count, tokens, usd)
  local left = tonumber(head.held or 0) + count
  set(head, "held", left > 0 and left)
  set(head, "held_tokens", left > 0 and tonumber(head.held_tokens or 0) + tokens)
  set(head, "held_nano_usd", left > 0 and tonumber(head.held_nano_usd or 0) + usd)
end

local function hold(head, id, tokens, usd)
  redis.call("ZADD", key("open"), 0, ledger(head, "held") .. id .. "\t" .. whole(tokens) .. "\t" .. whole(usd))
  set(head, "has_ledger", 1)
  add_held(head, 1, tokens, usd)
end

-- The tokens and the money of a reservation, if this budget holds it.
local function held(head, id)
  local item = head.held and open_items(ledger(head, "held") .. id .. "\t")[1]
  if not item then return nil end
  local tokens, usd = string.match(item, "(%d+)\t(%d+)")
  return tonumber(tokens), tonumber(usd)
end

local function free(head, id)
  local tokens, usd = held(head, id)
  if not tokens then return end
  redis.call("ZREM", key("open"), ledger(head, "held") .. id .. "\t" .. whole(tokens) .. "\t" .. whole(usd))
  add_held(head, -1, -tokens, -usd)
  announce_room(head)
end

-- A `charge` has `usage`, the reservations that it `frees`, or both.
local function spend(head, charge)
  for _, field in ipairs(charge.usage and USAGE_FIELDS or NONE) do
    if charge.usage[field] then set(head, field, tonumber(head[field] or 0) + charge.usage[field]) end
  end
  for _, id in ipairs(charge.frees or NONE) do free(head, id) end
  if head.parent and (charge.usage or head.above) then
    emit({
      type = "spend", agent = head.parent, lineage = head.parent_lineage, above = head.above,
      usage = charge.usage, frees = head.above and charge.frees,
    })
  end
  local passed, short_of = passed_budget(head, NONE)
  if passed then enforce(head, passed, short_of) end
end

-- A charge for an agent that has expired or was replaced goes on to the nearest budget above it.
local function deliver_charge(effect)
  local head = head_of(effect.agent)
  if head.lineage == effect.lineage or head.account == effect.lineage then
    spend(head, effect)
  elseif effect.above then
    local budgets = lines(effect.above)
    local name, account = string.match(table.remove(budgets), "(.*)\t(.*)")
    local above = budgets[1] and table.concat(budgets, "\n")
    emit({type = "spend", agent = name, lineage = account, above = above, usage = effect.usage, frees = effect.frees})
  end
  return OK
end
