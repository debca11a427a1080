--@include calls
-- Delete the dead letter of a call that failed while nobody waited, now that its caller has the failure.
-- Command  calls.AcknowledgeFailure

return each(acknowledge)
