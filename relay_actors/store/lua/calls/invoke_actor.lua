--@include invoke
-- Accept a call for an actor, or attach to the one with that id.
-- Command  calls.Invoke
-- Reply    created (0 or 1), and the record if the call has ended
-- Events   action.invoked

return each(invoke, {"call", "input"})
