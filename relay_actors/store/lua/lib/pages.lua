-- Reading streams in pages that are bounded in bytes as well as in count.

local FIRST_CHUNK, LARGEST_CHUNK = 4, 64

-- A reference to a large payload counts as what its reader will get: see store/archive/references.py.
local REFERENCE_LENGTH = 99

local function size_of(flat)
  local bytes = 0
  for i = 2, #flat, 2 do
    local size = #flat[i]
    bytes = bytes + (size == REFERENCE_LENGTH and tonumber(string.match(flat[i], '^relay:.*:(%d+)"$') or size) or size)
  end
  return bytes
end

-- Up to `count` entries, and whether there may be more. `read(n, last)` gives up to `n` that follow the entry `last`.
-- Redis bounds a read only by count, so each chunk is sized by those before it. A page holds at least one entry.
-- What is read past the budget is left out, unless reading it has also `claimed` it.
local function page(count, read, claimed)
  local found, chunk, start = {}, FIRST_CHUNK, replied
  while #found < count do
    chunk = math.min(chunk, count - #found)
    local entries = read(chunk, found[#found])
    for i = 1, #entries do
      if replied >= BUDGET and #found > 0 and not claimed then return found, true end
      found[#found + 1], replied = entries[i], replied + size_of(entries[i][2])
    end
    if #entries < chunk then return found, false end
    if replied >= BUDGET then break end
    chunk = math.min(4 * chunk, LARGEST_CHUNK, math.ceil((BUDGET - replied) * #found / (replied - start + 1)))
  end
  return found, true
end

local function read_page(stream, from, to, count, command)
  return page(count or PAGE, function(chunk, last)
    return redis.call(command or "XRANGE", stream, last and "(" .. last[1] or from, to, "COUNT", chunk)
  end)
end
