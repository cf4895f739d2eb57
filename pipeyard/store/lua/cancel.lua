-- Stops a run. With force, jobs are killed at once and cleanup jobs do not run.
-- args: run, reason, force

local root = state.get(args.run, ROOT)
if root then
  flow.stop(root, {cause = 'cancelled', reason = args.reason, force = args.force or nil})
end
