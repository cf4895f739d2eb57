"""Variables, logging commands and the conditions of steps, in real local runs."""

import random
import signal

from pipeyard.formats.azure.commands import CommandFilter
from support.waiting import wait_for


def test_the_three_syntaxes_and_what_the_environment_gets(user):
    pipeline = """
        parameters: [{name: size, type: number, default: 1}]
        variables:
          my.var: root
          nested: $(my.var)/$(unknown)
          compiled: ${{ parameters.size }}
          CLASH: variable
        jobs:
        - job: A
          variables:
            my.var: job
            late: $[ format('{0}!', variables['MY.VAR']) ]
          steps:
          - bash: |
              echo '$(nested) $(compiled) $(late) $(given)'
              echo "$MY_VAR $CLASH $OWN $(echo shell) $(MINE) $TF_BUILD"
              test "$PWD" = "$(Pipeline.Workspace)/s" -a "$PWD" = "$BUILD_SOURCESDIRECTORY"
            env: {CLASH: step, OWN: ' $(late) '}
    """
    run = user.azure(pipeline, "-p", "size=2", "-p", "given=yes", env={"MINE": "host"})
    assert run.printed("A") == ["job/$(unknown) 2 job! yes", "job variable job! shell host True"]


def test_bash_has_no_implicit_errexit_and_later_steps_follow_their_conditions(user):
    pipeline = """
        steps:
        - bash: "false; echo on"
        - script: exit 3
          continueOnError: true
        - script: echo $(Agent.JobStatus)
        - script: exit 4
          displayName: breaks
        - script: echo default
        - {script: echo failed, condition: failed()}
        - {script: echo bare, condition: "eq(1, 1)"}
        - {script: echo disabled, condition: always(), enabled: false}
    """
    run = user.azure(pipeline, status=1)
    printed = [line for line in run.printed("Job") if not line.startswith("error")]
    assert printed == ["on", "SucceededWithIssues", "failed", "bare"]
    assert (run.jobs["Job"]["reason"], run.jobs["Job"]["exit_code"]) == ("breaks: exited with 4", 4)


def test_logging_commands_affect_later_steps(user):
    pipeline = """
        variables: [{name: fixed, value: kept, readonly: true}]
        steps:
        - bash: |
            mkdir bin; printf '#!/bin/sh\\necho tool' > bin/tool; chmod +x bin/tool
            echo "##vso[task.prependpath]$PWD/bin"
            echo "noise ##VSO[x]"
            echo "noise ##vso[task.setvariable Variable=a]1%0A2%3B%AZP25" >&2
            echo "##vso[task.setvariable variable=out;isOutput=true]3"
            echo "##vso[task.logissue type=error]only a note"
            printf "##vso[build.updatebuildnumber]9.9"
          name: first
        - bash: tool; echo "$A" '$(first.out) $(out)' $FIRST_OUT $BUILD_BUILDNUMBER
        - {bash: 'echo "##vso[task.setvariable variable=fixed]x"', continueOnError: true}
        - bash: echo $FIXED; echo "##vso[task.complete result=Failed;done=true]gave up"; sleep 1000
    """
    run = user.azure(pipeline, status=1)
    assert run.printed("Job")[:5] == [
        "noise ##VSO[x]",
        "error: only a note",
        "tool",
        "1",
        "2;% 3 $(out) 3 9.9",
    ]
    assert "read-only" in run.log("Job")
    assert "kept" in run.printed("Job")
    assert run.jobs["Job"]["reason"].endswith(": gave up")


def test_commands_are_found_however_the_output_is_cut():
    data = b"a\n##vso[task.debug]one\r\n##v b ##vso[broken\nc\n##vso[task.debug]two"
    for seed in range(200):
        written, obeyed = bytearray(), []
        output = CommandFilter(written.extend, obeyed.append)
        cuts = sorted(random.Random(seed).sample(range(len(data)), 12))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            output.feed(data[start:end])
        output.finish()
        assert (written, [command.data for command in obeyed]) == (
            b"a\n##v b ##vso[broken\nc\n",
            ["one", "two"],
        )


def test_secrets_reach_a_step_only_by_macro_and_cross_jobs_sealed(user):
    user.write(
        "pipeyard.toml",
        '[azure.groups.prod]\nvariables = {region = "eu"}\nsecrets = ["db-pass", "unused"]',
    )
    pipeline = """
        variables: [{group: prod}, {name: url, value: "db://$(db-pass)"}]
        jobs:
        - job: A
          steps:
          - bash: |
              echo "$REGION [$URL] ${#MAPPED} $MAPPED"
              echo "##vso[task.setvariable variable=t;isSecret=true;isOutput=true]made-$((6*7))-now"
            name: s
            env: {MAPPED: $(db-pass)}
        - job: B
          dependsOn: A
          variables:
            token: $[ dependencies.A.outputs['s.t'] ]
          steps:
          - bash: echo "[$TOKEN] $(token)"; test "$(token)" = made-$((6*7))-now -a -e "$GO"
    """
    env = {"PIPEYARD_SECRET_DB_PASS": "hunter22", "GO": "/absent"}
    run = user.azure(pipeline, env=env, status=1)
    assert (run.printed("A"), run.printed("B")[0]) == (["eu [] 8 ***"], "[] ***")
    assert run.jobs["A"]["outputs"] == {"s.t": "***"}
    again = user.json("rerun", run.id, "--failed", env=env | {"GO": "/"})
    assert [job["attempts"] for job in again["jobs"]] == [1, 1]
    stored = b"".join(path.read_bytes() for path in user.home.rglob("*") if path.is_file())
    assert b"hunter22" not in stored
    assert b"made-42-now" not in stored


def test_a_step_is_retried_within_one_time_limit(user):
    pipeline = """
        steps:
        - {bash: "test -e tried || { touch tried; false; }", retryCountOnTaskFailure: 2}
        - {bash: sleep 1000, timeoutInMinutes: 0.01, retryCountOnTaskFailure: 5, displayName: slow}
    """
    run = user.azure(pipeline, status=1)
    assert run.log("Job").count("trying again") == 1
    assert (run.statuses["Job"], run.jobs["Job"]["reason"]) == (
        "failed",
        "slow: ran over 0.01 minute(s)",
    )


def test_a_jobs_timeout_cancels_it_and_leaves_time_for_cleanup_steps(user):
    pipeline = """
        jobs:
        - job: A
          variables: {limit: 0.01}
          timeoutInMinutes: $[ variables.limit ]
          cancelTimeoutInMinutes: 0.03
          steps:
          - bash: sleep 1000
          - {bash: echo neither, condition: succeededOrFailed()}
          - {bash: echo $(Agent.JobStatus), condition: canceled()}
          - {bash: sleep 1000, condition: always()}
        - job: B
          dependsOn: A
          condition: eq(dependencies.A.result, 'Canceled')
          steps: [bash: "true"]
    """
    run = user.azure(pipeline, status=1)
    assert (run.printed("A"), run.statuses) == (["Canceled"], {"A": "timed_out", "B": "succeeded"})


def test_on_cancel_only_what_its_condition_no_longer_allows_is_stopped(user):
    user.env["HERE"] = str(user.project)
    pipeline = """
        stages:
        - stage: One
          jobs:
          - job: Plain
            strategy: {matrix: {x: {}}}
            steps:
            - bash: touch $HERE/a; until [ -e $HERE/go ]; do sleep 0.05; done; echo finished
              condition: always()
            - bash: echo never
          - job: Stubborn
            condition: always()
            steps:
            - bash: touch $HERE/b; until [ -e $HERE/go ]; do sleep 0.05; done
            - bash: echo untouched
          - job: Stopped
            steps: [bash: touch $HERE/c; sleep 1000]
          - job: OnCancel
            dependsOn: Stopped
            condition: canceled()
            strategy: {parallel: 1}
            steps: [bash: sleep 1; touch $HERE/go]
          - {job: Later, dependsOn: Stopped, steps: [bash: echo never]}
        - {stage: Two, jobs: [{job: J, condition: always(), steps: [bash: echo never]}]}
        - {stage: Three, condition: always(), jobs: [{job: J, steps: [bash: "true"]}]}
    """
    process = user.start("run", user.write("azure-pipelines.yml", pipeline))
    wait_for(lambda: all(map(user.has, "abc")))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    run = user.show()
    assert [name for name in run.jobs if run.statuses[name] == "succeeded"] == [
        "One.Stubborn",
        "One.OnCancel.job1",
        "Three.J",
    ]
    assert (run.printed("One.Plain.x"), run.printed("One.Stubborn")) == (
        ["finished"],
        ["untouched"],
    )


def test_a_dotted_variable_wins_its_place_in_the_environment(user):
    pipeline = """
        variables: {x.y: dotted, x_y: plain}
        steps: [bash: echo $X_Y $(x_y)]
    """
    assert user.azure(pipeline).printed("Job") == ["dotted plain"]


def test_a_variable_that_only_resembles_a_secret_is_still_exported(user):
    pipeline = """
        variables: {folder: /srv/admin/data, login: "u:$(password)"}
        steps:
        - bash: echo "##vso[task.setvariable variable=password;isSecret=true]admin"
        - bash: echo ${#FOLDER} ${#LOGIN}
    """
    assert user.azure(pipeline).printed("Job") == ["15 0"]


def test_debug_messages_need_system_debug(user):
    pipeline = """steps: [bash: 'echo "##vso[task.debug]detail"']"""
    assert user.azure(pipeline).printed("Job") == []
    assert user.azure(pipeline, "-p", "system.debug=true").printed("Job") == ["##[debug]detail"]


def test_a_steps_status_function_takes_no_names(user):
    run = user.azure("""steps: [{bash: "true", condition: succeeded('Job')}]""", status=1)
    assert "take no names" in run.jobs["Job"]["reason"]


def test_unnamed_steps_are_numbered_around_the_named_ones(user):
    say = 'echo "##vso[task.setvariable variable=v;isOutput=true]1"'
    steps = [{"bash": say}, {"bash": say, "name": "Bash1"}, {"bash": say}, {"script": say}]
    outputs = user.azure({"steps": steps}).jobs["Job"]["outputs"]
    assert set(outputs) == {"Bash1.v", "Bash2.v", "Bash3.v", "CmdLine.v"}


def test_a_target_limits_what_a_step_may_set(user):
    pipeline = """
        name: kept
        steps:
        - bash: |
            echo "##vso[task.setvariable variable=OkOne]1"
            echo "##vso[task.setvariable variable=other]2"
            echo "##vso[build.updatebuildnumber]changed"
          target: {commands: restricted, settableVariables: [ok*]}
        - bash: echo "##vso[task.setvariable variable=okTwo]3"
          target: {settableVariables: none}
        - bash: echo "$OKONE,$OTHER,$OKTWO,$BUILD_BUILDNUMBER"
    """
    *warnings, values = user.azure(pipeline).printed("Job")
    assert (len(warnings), values) == (3, "1,,,kept")


def test_a_process_that_outlives_its_step_gives_no_more_commands(user):
    pipeline = """
        steps:
        - bash: |
            echo "##vso[task.complete result=Succeeded;done=true]"
            until [ -e next ]; do sleep 0.02; done
            echo "##vso[task.setvariable variable=late]1"
            echo "##vso[task.complete result=Succeeded;done=true]"
            touch said
        - bash: touch next; timeout 3 sh -c 'until [ -e said ]; do sleep 0.02; done'; echo whole
        - bash: echo "[$LATE]"
    """
    assert user.azure(pipeline).printed("Job")[-2:] == ["whole", "[]"]


def test_a_secure_file_is_the_secret_of_its_name(user):
    pipeline = """
        steps:
        - {task: DownloadSecureFile@1, name: key, inputs: {secureFile: sign.pem}}
        - bash: basename $(key.secureFilePath); cat $(key.secureFilePath); echo
    """
    run = user.azure(pipeline, env={"PIPEYARD_SECRET_SIGN_PEM": "private-key"})
    assert run.printed("Job") == ["sign.pem", "***"]
    assert "sign.pem is not set" in user.azure(pipeline, status=1).jobs["Job"]["reason"]


def test_installers_of_clients_select_a_version_or_name_it(user):
    user.hide_programs("docker", "kubectl")
    user.write("kit/docker", "#!/bin/sh\necho Docker version 19.03.2, build 1").chmod(0o755)
    user.write("pipeyard.toml", f'tools.docker = ["{user.project}/kit"]')
    user.add_program("kubectl", "echo Client Version: v1.2.3")
    pipeline = """
        steps:
        - {task: DockerInstaller@0, inputs: {dockerVersion: 19.03.2}}
        - bash: docker
        - {task: KubectlInstaller@0, inputs: {kubectlVersion: latest}}
        - {task: KubectlInstaller@0, inputs: {kubectlVersion: 1.9.0}}
    """
    run = user.azure(pipeline, status=1)
    assert "Docker version 19.03.2, build 1" in run.printed("Job")
    assert "Using kubectl 1.2.3" in run.log("Job")
    assert "kubectl 1.9.0 is not installed" in run.jobs["Job"]["reason"]
