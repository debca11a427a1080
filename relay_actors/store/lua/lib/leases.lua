-- `workers` scores each worker incarnation with the time that its lease runs out, or with 0 once it is revoked.
-- A lease that has run out still counts until someone revokes it: until then nobody else has its work.

local LOST = {"lease_lost", "this worker no longer owns the work"}

local leased = {}
local function holds_lease(worker)
  if leased[worker] == nil then
    leased[worker] = tonumber(redis.call("ZSCORE", key("workers"), worker) or 0) > 0
  end
  return leased[worker]
end
