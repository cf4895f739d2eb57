-- Ends a local run whose worker is gone, and whose processes the caller has killed.
-- args: run, reason
-- reply: known (the store has the run)

local root = state.get(args.run, ROOT)
if not root then return end
reply.known = true
flow.stop(root, {cause = 'lost', reason = args.reason, force = true})
attempts.each_running(root, function(job) attempts.lose(job, args.reason, true) end)
