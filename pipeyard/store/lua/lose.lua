-- A worker reports that an attempt died, and that its processes are gone.
-- args: run, job, token, reason

local job = attempts.current(args.run, args.job, args.token)
if job then attempts.lose(job, args.reason, true) else locks.lay(args.token) end
