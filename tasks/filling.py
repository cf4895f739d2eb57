"""Fills a job's workspace: with the source, an earlier run's work or a parcel, then artifacts."""

from pipeyard import files
from pipeyard.errors import JobFailedError
from pipeyard.pipeline.model import Adoption, Job
from pipeyard.runs import workspaces
from pipeyard.tasks import checkout
from pipeyard.tasks.surroundings import Surroundings
from pipeyard.tasks.workspace import FILES


def fill(around: Surroundings) -> None:
    job, workspace = around.job, around.workspace
    sender = around.graph.job(job.arrives_from) if job.arrives_from else None
    with workspace.once("start") as first:
        if first and (adoption := around.graph.plan.adopts.get(job.workspace or "")):
            _adopt(around, adoption)
        elif first and not sender:
            _bring_source(around)
    # What a kept job sent had arrived before the earlier run ended.
    if sender and not sender.kept:
        from pipeyard.tasks import parcels

        with workspace.once(f"from-{sender.id}") as first:
            if first:
                parcels.receive(around, sender.id)
    _bring_artifacts(around)


def _adopt(around: Surroundings, adoption: Adoption) -> None:
    settings, root = around.context.settings, around.workspace.root
    if not workspaces.has_workspace(
        settings, adoption.worker, adoption.run, str(around.job.workspace)
    ):
        raise JobFailedError("the earlier run's workspace has gone meanwhile; rerun this run")
    earlier = workspaces.run_folder(settings, adoption.worker, adoption.run) / root.name
    earlier.rename(root)
    # Absolute paths that tools wrote into the workspace keep working.
    earlier.symlink_to(root)


def _bring_source(around: Surroundings) -> None:
    source = around.graph.plan.source
    files.remove_tree(around.workspace.files)
    target = around.workspace.shared_folder(FILES)
    if source.repository:
        checkout.fetch(around, source.repository, target)
    elif stream := around.record.source():
        files.unpack(stream, target)
    else:
        raise JobFailedError("the run's source is missing from the record")


def _bring_artifacts(around: Surroundings) -> None:
    job, graph = around.job, around.graph
    for maker in (graph.items[need] for need in graph.needed_jobs(job.id)):
        if not isinstance(maker, Job) or not maker.artifacts:
            continue
        if job.workspace is None or maker.workspace != job.workspace:
            with around.workspace.once(f"artifacts-{maker.id}") as first:
                if first and (stream := around.record.artifacts(maker.id)):
                    files.unpack(stream, around.workspace.files)
