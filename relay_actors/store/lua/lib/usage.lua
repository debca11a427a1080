--@include open
--@include outbox
-- What an agent has spent, and where it stands among budgets. lib/budgets.lua enforces them.
--
-- An agent's usage and budget outlast its retries, and are known by its account: its first lineage. `head.above` has
-- a line for each ancestor with a budget, from the root down: its name and its account, parted by a tab.

local TOKEN_FIELDS = {"input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens"}
local USAGE_FIELDS = {"nano_usd", unpack(TOKEN_FIELDS)}

local function used(head)
  return tonumber(head.input_tokens or 0) + tonumber(head.output_tokens or 0), tonumber(head.nano_usd or 0)
end

-- As the JSON of a `Usage`.
local function usage_json(head)
  local parts = {}
  for i, field in ipairs(TOKEN_FIELDS) do parts[i] = '"' .. field .. '":' .. (head[field] or "0") end
  return "{" .. table.concat(parts, ",") .. string.format(',"usd":%.9f}', tonumber(head.nano_usd) / 1e9)
end

local function account_of(head) return head.account or head.lineage end

-- Where in `open` a budget keeps its items of that sort. No generation has such an id, so no exit takes them.
local function ledger(head, sort) return section(head.name, "$" .. account_of(head), sort) end

local function has_loose(head) return head.has_ledger and open_items(ledger(head, "loose"))[1] end

local function close_account(head)
  if not head.has_ledger then return end
  local start = head.name .. "\t$" .. account_of(head)
  if head.on_exceeded and has_loose(head) then -- It may have paused them. `fund_loose` lets them go, and takes them off.
    emit({type = "fund_loose", agent = head.name, account = account_of(head)})
    start = start .. "\theld"
  end
  redis.call("ZREMRANGEBYLEX", key("open"), "[" .. start .. "\t", "(" .. start .. "\n")
end

-- No parent's exit is sure to end a `loose` agent, one that is detached or was retried from outside. So each budget
-- above it lists it while it lives: `change` is "enlist" or "delist".
local function tell_budgets(head, change)
  for _, line in ipairs(lines(head.above)) do
    local name, account = string.match(line, "(.*)\t(.*)")
    emit({type = change, agent = name, account = account, member = head.name .. "\t" .. head.generation})
  end
end
