-- A predicate's coarse filter: a list of {type, field, value}, where a type that ends in "*" is a prefix.

local function selects(clauses, flat, group)
  local event_type, fields = flat[2], nil
  -- An event that was sent again from the dead letters is for one listener alone.
  if flat[3] == "only" and flat[4] ~= group then return false end
  for _, clause in ipairs(clauses) do
    local pattern = clause[1]
    if pattern == event_type
      or (string.sub(pattern, -1) == "*" and string.sub(event_type, 1, #pattern - 1) == string.sub(pattern, 1, -2))
    then
      if clause[2] == "" then return true end
      fields = fields or to_table(flat)
      if fields[clause[2]] == clause[3] then return true end
    end
  end
  return false
end
