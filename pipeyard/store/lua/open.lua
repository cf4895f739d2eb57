-- Lets a run that has all its items pass the guard and start. Repeating it changes nothing.
-- args: run

local root = state.get(args.run, ROOT)
if root and root.status == 'pending' then
  state.stop_timer('submit', root)
  flow.admit(root)
end
