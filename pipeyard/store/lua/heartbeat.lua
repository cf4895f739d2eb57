-- A worker says that it lives, and learns which of the runs that it has workspaces for are over.
-- args: worker, runs?
-- reply: refused (another live process has the name), or over?, has_work

local worker, before = args.worker, workers.get(args.worker.name)
if before and before.life ~= worker.life then
  -- A worker restarted on the same state folder is the same worker, with the same workspaces.
  if before.folder ~= worker.folder and workers.is_live(before) then
    reply.refused = true
    return
  end
  -- It killed all that its previous life left before it called.
  if before.folder == worker.folder then
    locks.lay_all(function(ghost) return ghost.worker == worker.name end)
  end
end

worker.seen = now
workers.save(worker)
if not before or not workers.takes_jobs(before) then placement.retry_unplaced() end

for _, run in ipairs(args.runs or {}) do
  local root = state.get(run, ROOT)
  if not root or FINAL[root.status] then append(reply, 'over', run) end
end
reply.has_work = placement.depth(key.own_queue(worker.name)) > 0
  or redis.call('EXISTS', key.lock(workers.lock_name(worker.name), 'holders')) == 1
for _, queue in ipairs(not worker.draining and worker.queues or {}) do
  reply.has_work = reply.has_work or placement.depth(queue) > 0
end
