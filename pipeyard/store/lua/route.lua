-- Where a queued job's message should go.
-- args: run, job
-- reply: ready, unless the job is no longer queued

local job = state.get(args.run, args.job)
if job and job.entry then
  local broker_queue, ticket = split(job.entry)
  append(reply, 'ready', {job.run, job.id, broker_queue, tonumber(ticket)})
end
