-- `hosts` lists each worker's queues, one a line. A line that begins with "-" is a queue that it no longer serves but
-- may still hold entries of, which its reaper must look at too.

local function relist(worker, old, new)
  local listed = without_line(redis.call("HGET", key("hosts"), worker), old)
  store_field(key("hosts"), worker, new and with_line(listed, new) or listed)
end

local function serves(worker, queue)
  local listed = redis.call("HGET", key("hosts"), worker)
  return listed and with_line(listed, queue) == listed
end

local function queues_of(worker)
  local queues = lines(redis.call("HGET", key("hosts"), worker))
  for i, line in ipairs(queues) do queues[i] = string.match(line, "^%-?(.*)") end
  return queues
end
