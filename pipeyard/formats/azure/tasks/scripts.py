"""Bash, CmdLine and PowerShell."""

import os
import shlex
import uuid
from collections.abc import Mapping
from pathlib import Path

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.context import TaskContext
from pipeyard.formats.azure.tasks.failures import check_exit
from pipeyard.formats.azure.tasks.inputs import Inputs

# Runs a command, and copies its standard error to the file $0 as well as to the log. A background
# child may hold the stream for ever, so the copy is given five seconds to end.
_COPY_STDERR = """
exec 3> >(exec tee "$0"); copy=$!
"$@" 2>&3 3>&-; code=$?
exec 3>&-
for _ in {1..250}; do kill -0 $copy 2>/dev/null || break; sleep 0.02; done
exit $code
"""
_ACTIONS = ("Default", "Stop", "Continue", "SilentlyContinue")
_PREFERENCES = {
    "errorActionPreference": "Stop",
    "warningPreference": "Default",
    "informationPreference": "Default",
    "verbosePreference": "Default",
    "debugPreference": "Default",
    "progressPreference": "SilentlyContinue",
}


def bash(context: TaskContext) -> None:
    inputs = Inputs(context)
    script = inputs.text("script")
    if inputs.text("targetType", default="filePath").lower() == "filepath":
        verb = "." if context.variable("AZP_BASHV3_OLD_SOURCE_BEHAVIOR") else "exec bash"
        script = f"{verb} {shlex.quote(_script_file(inputs))} {inputs.text('arguments')}"
    startup = inputs.text("bashEnvValue")
    env = {"BASH_ENV": startup} if startup else None
    _run(context, "bash", _write(context, script, ".sh"), env=env)


def command_line(context: TaskContext) -> None:
    inputs = Inputs(context)
    script = inputs.text("script")
    if os.path.isfile(inputs.rooted(script)) and "/" in script:
        # So that the program itself, and not a shell above it, is signalled on cancel.
        script = f"exec {script}"
    _run(context, "bash", "--noprofile", "--norc", _write(context, script, ".sh"))


def powershell(context: TaskContext) -> None:
    inputs = Inputs(context)
    lines = []
    for name, default in _PREFERENCES.items():
        if (action := inputs.choice(name, _ACTIONS, default)) != "Default":
            lines.append(f"${name} = '{action}'")
    if inputs.choice("targetType", ("filePath", "inline"), "filePath") == "inline":
        lines.append(inputs.text("script"))
    elif (file := _script_file(inputs)).lower().endswith(".ps1"):
        lines.append(f". {_quoted(file)} {inputs.text('arguments')}")
    else:
        raise JobFailedError(f"filePath: {file} is not a .ps1 file")
    if not inputs.flag("ignoreLASTEXITCODE"):
        lines.append("if (Test-Path variable:LASTEXITCODE) { exit $LASTEXITCODE }")
    if context.capture("sh", "-c", "command -v pwsh") is None:
        raise JobFailedError("this step needs PowerShell, but pwsh is not on PATH")
    operator = "&" if inputs.flag("runScriptInSeparateScope") else "."
    call = f"{operator} {_quoted(_write(context, os.linesep.join(lines), '.ps1'))}"
    _run(context, "pwsh", "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", call)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _script_file(inputs: Inputs) -> str:
    file = inputs.rooted(inputs.required("filePath"))
    if not file.is_file():
        raise JobFailedError(f"filePath: there is no file {file}")
    return str(file)


def _write(context: TaskContext, script: str, suffix: str) -> str:
    file = context.temp / f"{uuid.uuid4()}{suffix}"
    file.write_text(script, encoding="utf-8", errors="surrogateescape")
    return str(file)


def _run(context: TaskContext, *command: str, env: Mapping[str, str] | None = None) -> None:
    inputs = Inputs(context)
    folder = inputs.folder("workingDirectory")
    if not inputs.flag("failOnStderr"):
        check_exit(context.run(*command, folder=folder, env=env))
        return
    copy = _write(context, "", ".stderr")
    # -p keeps the wrapper from reading BASH_ENV, which is meant for the script.
    wrapper = ("bash", "-p", "-c", _COPY_STDERR, copy)
    check_exit(context.run(*wrapper, *command, folder=folder, env=env))
    if Path(copy).stat().st_size:
        raise JobFailedError("wrote to standard error, and failOnStderr is set")
