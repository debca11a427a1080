-- String keys that a batch writes go in one command, at its end.

local written = {}

local function write_later(full_key, text) written[full_key] = text end

local function cancel_write(full_key)
  if written[full_key] then written[full_key] = nil end
end

finally(function()
  local flat = {}
  for full_key, text in pairs(written) do
    flat[#flat + 1] = full_key
    flat[#flat + 1] = text
  end
  if #flat > 0 then redis.call("MSET", unpack(flat)) end
end)
