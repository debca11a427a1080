-- Erase what is kept of a question that was answered.
-- Command  control.ForgetAnswer

return each(function(command)
  redis.call("UNLINK", key("answered:", command.question))
  return OK
end)
