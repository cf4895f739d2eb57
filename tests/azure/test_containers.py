import pytest

from support import lab

pytestmark = pytest.mark.lab

PIPELINE = """
    resources:
      containers:
      - container: box
        image: gcr.io/cloud-builders/docker
        options: --hostname "the-box"
        env: {FROM_FILE: $(word)}
      - container: web
        image: azure-web:1
        ports: ["80"]
        options: >-
          --health-cmd "wget -qO- localhost/page" --health-interval 100ms --health-retries 100
    variables: {word: hello}
    jobs:
    - job: Inside
      container: box
      services: {site: web}
      steps:
      - bash: |
          mkdir -p /opt/mine
          printf '#!/bin/sh\\necho kept' > /opt/mine/tool; chmod +x /opt/mine/tool
          echo "##vso[task.prependpath]/opt/mine"
      - bash: echo $(hostname) $FROM_FILE $WORD $(cat source.txt) $(tool) $(wget -qO- site/page)
      - bash: test ! -e /opt/mine && curl -s 127.0.0.1:$(agent.services.site.ports.80)/page
        target: host
      - {bash: "sh -c 'sleep 1000' & sleep 1000", timeoutInMinutes: 0.01, continueOnError: true}
      - bash: ps | grep -c '[s]leep 1000' || true
"""


def test_one_container_serves_all_of_a_jobs_steps_with_its_services_beside_it(user, docker):
    serve = "mkdir /www; echo served > /www/page; sleep 0.5; exec httpd -f -h /www"
    container = docker.containers.create("busybox", ["sh", "-c", serve])
    container.commit("azure-web", "1")
    container.remove()
    user.write("source.txt", "source")
    run = user.azure(PIPELINE)
    printed = [line for line in run.printed("Inside") if not line.startswith("error")]
    assert printed[:2] + printed[-1:] == ["the-box hello hello source kept served", "served", "0"]
    assert lab.leftovers(docker, run.id) == []


def test_a_container_is_privileged_only_by_a_setting(user):
    container = {"image": "busybox", "options": "--privileged"}
    run = user.azure({"container": container, "steps": [{"bash": "true"}]}, status=1)
    assert "needs `privileged = true`" in run.jobs["Job"]["reason"]


def test_services_are_refused_up_front_without_containers(user):
    user.write("azure-pipelines.yml", PIPELINE)
    assert (
        "has services"
        in user.pipeyard("run", "azure-pipelines.yml", "--no-containers", status=3).stderr
    )


def test_a_container_that_names_another_user_can_still_write_and_be_stopped(user):
    container = {"image": "gcr.io/cloud-builders/docker", "options": "--user 1000"}
    steps = [
        {"bash": "touch made && sleep 1000", "timeoutInMinutes": 0.02, "continueOnError": True},
        {"bash": "echo made* $(ps | grep -c '[s]leep 1000')"},
    ]
    assert user.azure({"container": container, "steps": steps}).printed("Job")[-1] == "made 0"
