"""Docker, and the tasks that select a version of a tool."""

import platform
import sys
from pathlib import Path

import pytest
from formats.test_azure_tasks import Job

from pipeyard.errors import JobFailedError
from pipeyard.formats.azure.tasks.versions import Spec, Version


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def docker_calls(job):
    """Runs the task against a docker that only records its arguments."""
    record = job.top / "calls"
    record.touch()
    job.program("docker", f"IFS='|'; echo \"$*\" >> '{record}'")
    job.write("app/Dockerfile")

    def calls(**inputs):
        if inputs:
            job.step("Docker@2", **inputs)
        return record.read_text().replace(f"{job.sources}/", "").splitlines()

    return calls


def test_an_image_is_built_and_pushed_to_the_registry_of_its_connection(job, docker_calls):
    job.set_variable("Docker.Registry.lab", "https://registry.example/")
    assert docker_calls(containerRegistry="lab", repository="Team/App", tags="a,b") == [
        "build|-f|app/Dockerfile|-t|registry.example/team/app:a|-t|registry.example/team/app:b|app",
        "push|registry.example/team/app:a",
        "push|registry.example/team/app:b",
    ]


@pytest.mark.parametrize("connection", ["lab", "bare", ""])
def test_a_push_never_falls_back_to_docker_hub(job, docker_calls, connection):
    job.set_variable("Docker.Registry.bare", "registry")
    with pytest.raises(JobFailedError, match=f"Docker.Registry.{connection}"):
        docker_calls(containerRegistry=connection, repository="team/app")
    assert docker_calls() == []


def test_a_login_gives_later_steps_their_registry(job, docker_calls):
    job.set_variable("Docker.Registry.lab", "registry.example")
    docker_calls(command="login", containerRegistry="lab")
    docker_calls(command="push", repository="app")
    docker_calls(command="logout")
    assert docker_calls(command="build", repository="app", arguments='--label a="b c" it\'s') == [
        "push|registry.example/app:7",
        "build|-f|app/Dockerfile|--label|a=b c|it's|-t|app:7|app",
    ]


def test_any_other_docker_command_is_passed_on(docker_calls):
    assert docker_calls(command="image ls", arguments="-q") == ["image|ls|-q"]


@pytest.mark.parametrize(
    ("spec", "allowed", "refused"),
    [
        ("3.1", "3.1.0 3.1.9", "3.10.0 3.1.1rc1"),
        ("3.x", "3.0.0 3.14.1", "2.7.18 3.15.0a1"),
        ("v18.15.0", "18.15.0", "18.15.1"),
        (">= 3.9 <3.12", "3.9.0 3.11.9", "3.8.9 3.12.0"),
        (">3.9", "3.10.0", "3.9.9"),
        ("^18.2 || ~20.1.2", "18.9.0 20.1.3", "18.1.0 19.0.0 20.2.0"),
        ("^0.2.1", "0.2.5", "0.3.0"),
        ("16 - 18", "16.0.0 18.9.9", "19.0.0"),
        ("3.13.0-rc.1", "3.13.0rc1", "3.13.0rc2 3.13.0"),
        ("3.15-dev", "3.15.0a1", "3.14.0"),
        ("*", "1.20", ""),
    ],
)
def test_a_spec_allows_what_npm_would(spec, allowed, refused):
    texts = f"{allowed} {refused}".split()
    assert [text for text in texts if Spec(spec).allows(Version.parse(text))] == allowed.split()


def test_python_and_pip_become_the_version_asked_for_in_a_place_of_their_own(job):
    job.tools = {"python": [str(Path(sys.executable).parent)]}
    job.step("UsePythonVersion@0", versionSpec=platform.python_version())
    home = job.variable("step.pythonLocation")
    log = job.bash("python -V; python3 -c 'import sys; print(sys.prefix)'; command -v pip; pip -V")
    assert log.splitlines()[:3] == [f"Python {platform.python_version()}", home, f"{home}/bin/pip"]
    assert log.endswith(f"(python {sys.version_info.major}.{sys.version_info.minor})")
    assert Path(home).is_relative_to(job.temp)


def install_node(job, folder, version):
    job.program(job.top / folder / "bin/node", f'echo "v{version} $0"')


def test_the_newest_fitting_version_is_chosen_and_the_setting_comes_first(job):
    for version in ("90.9.0", "90.10.0", "91.0.0"):
        install_node(job, f".nvm/versions/node/v{version}", version)
    job.step("NodeTool@0", versionSpec="90.x")
    assert job.bash("node").startswith("v90.10.0 ")
    install_node(job, "our tools/node-a", "90.1.0")
    job.tools = {"node": ["~/our tools/node-*"]}
    job.step("UseNode@1", version="90")
    assert job.bash("node").startswith("v90.1.0 ")


def test_a_missing_version_is_named_with_those_found(job):
    install_node(job, ".nvm/versions/node/a", "90.1.0")
    with pytest.raises(JobFailedError, match=r"node 99.x is not .*90.1.0\).*tools.node"):
        job.step("NodeTool@0", versionSpec="99.x")


def test_the_workers_setting_does_not_apply_in_a_container(job):
    install_node(job, "own", "90.1.0")
    job.tools, job.in_container = {"node": ["~/own"]}, True
    with pytest.raises(JobFailedError, match="not installed in the job's container"):
        job.step("NodeTool@0", versionSpec="90")


def test_go_sets_its_root(job):
    root = job.top / "sdk/go1.99.2"
    job.program(
        root / "bin/go", f'[ $1 = env ] && echo "{root}" || echo go version go1.99.2 os/cpu'
    )
    job.step("GoTool@0", version="1.99", goPath="/go")
    assert (job.variable("GOROOT"), job.variable("GOPATH")) == (str(root), "/go")
    assert job.path[0] == f"{root}/bin"


JAVA = 'echo "  java.home = ${0%/bin/java}/jre" >&2; echo "  java.version = 1.8.0_392" >&2'


def test_java_8_is_found_by_either_name(job):
    job.program(job.top / "jdk/bin/java", JAVA)
    job.tools = {"java": ["~/jdk"]}
    for version in ("8", "1.8"):
        job.step("JavaToolInstaller@0", versionSpec=version, jdkSourceOption="PreInstalled")
        assert job.variable(f"JAVA_HOME_{version}_X64") == str(job.top / "jdk")


def test_a_jdk_is_installed_from_an_archive(job):
    job.program(job.sources / "jdk-8/bin/java", JAVA)
    job.bash("tar czf jdk.tgz jdk-8")
    job.step(
        "JavaToolInstaller@1",
        jdkSourceOption="LocalDirectory",
        jdkFile="jdk.tgz",
        jdkDestinationDirectory="out",
    )
    assert job.variable("JAVA_HOME") == f"{job.sources}/out/jdk_tgz/jdk-8"


def test_dotnet_warns_when_a_newer_sdk_beside_the_chosen_one_would_win(job):
    root = job.top / ".dotnet"
    sdks = f'echo "90.0.100 [{root}/sdk]"; echo "91.0.100 [{root}/sdk]"'
    job.program(root / "dotnet", f"case $1 in --list-sdks) {sdks};; *) echo 91.0.100;; esac")
    assert "warning" not in job.step("UseDotNet@2", version="91.x")
    assert "pin 90.0.100 in a global.json" in job.step("UseDotNet@2", version="90.0.x")
    assert job.variable("DOTNET_ROOT") == str(root)
