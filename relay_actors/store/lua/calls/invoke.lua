--@include accept
--@include offers
-- Accept a call for a mailbox, or attach to the one with that id.
-- Command  calls.Invoke
-- Reply    nothing if the call is new; otherwise created (0 or 1), and the record if the call has ended
-- Events   action.invoked

preload_calls()
finally(hand_off, grown)

return each(function(call) return accept(call, mailbox_refusal, queue_call) end, {"call", "input"})
