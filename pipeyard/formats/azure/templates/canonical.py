"""The long forms in which Azure hands typed steps, jobs and stages to a template.

Templates rely on them: one that forbids scripts looks for `task: CmdLine@2`, and one that adds a
dependency takes `dependsOn` to be a list.
"""

from typing import Any

from pipeyard.formats.azure.templates.values import Items, Members
from pipeyard.formats.yamlfile import Text

STEP_KINDS = ("script", "bash", "pwsh", "powershell", "task", "checkout", "download", "publish")
KIND_KEYS = {
    "step": (*STEP_KINDS, "downloadBuild", "getPackage", "reviewApp", "restoreCache", "saveCache"),
    "job": ("job", "deployment"),
    "deployment": ("deployment",),
    "stage": ("stage",),
    "container": ("container",),
}
SHORTCUTS = {
    "script": "CmdLine@2",
    "bash": "Bash@3",
    "pwsh": "PowerShell@2",
    "powershell": "PowerShell@2",
}
INPUTS = ("workingDirectory", "failOnStderr", "errorActionPreference", "ignoreLASTEXITCODE")


def long_form(item: Members, holder: str) -> Members:
    """An item of `steps`, `jobs` or `stages`. What it holds is left as it is."""
    if holder == "steps":
        return _task(item) if next(iter(item), None) in SHORTCUTS else item
    return Members(((key, _long_value(key, value)) for key, value in item.items()), item.at)


def _task(step: Members) -> Members:
    (kind, script), *others = step.items()

    def text(value: str) -> Text:
        return Text.placed(value, kind.at)

    inputs = [] if kind == "script" else [(text("targetType"), text("inline"))]
    inputs += [(text("script"), script), *(pair for pair in others if pair[0] in INPUTS)]
    if kind == "pwsh":
        inputs.append((text("pwsh"), text("true")))
    kept = [pair for pair in others if pair[0] not in INPUTS]
    task = (text("task"), text(SHORTCUTS[kind]))
    return Members([task, *kept, (text("inputs"), Members(inputs, step.at))], step.at)


def _long_value(key: Text, value: Any) -> Any:
    if key == "variables" and isinstance(value, Members):
        return variable_list(value)
    if key == "dependsOn" and value and isinstance(value, Text):
        return Items([value], value.at)
    if key in ("pool", "environment") and value and isinstance(value, Text):
        return Members([(Text.placed("name", key.at), value)], value.at)
    return value


def variable_list(variables: Members) -> Items:
    items = (
        Members([(Text.placed("name", n.at), n), (Text.placed("value", n.at), value)], n.at)
        for n, value in variables.items()
    )
    return Items(items, variables.at)
