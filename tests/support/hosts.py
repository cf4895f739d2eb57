"""Network namespaces that stand in for the two machines of a hardware rig. They need the lab."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import uuid

from support.user import PIPEYARD

BENCHMARK_RANGE = ipaddress.ip_network("198.18.0.0/15")


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


class Host:
    """An idle container holds the namespace, since Docker can join no other kind.

    The one engine serves both hosts, so its `--network host` is neither of them. Steps pass
    $HOST_NETWORK instead.
    """

    def __init__(self, name, address, docker, cleanup):
        self.name = name
        self.address = address
        holder = docker.containers.create("busybox", "sleep 3600", name=name, network_mode="none")
        cleanup.callback(holder.remove, force=True)
        holder.start()
        holder.reload()
        ip(f"netns attach {name} {holder.attrs['State']['Pid']}")
        cleanup.callback(ip, f"netns delete {name}")
        self.namespace = f"net:[{os.stat(f'/run/netns/{name}').st_ino}]"
        self.enter = ["ip", "netns", "exec", name]
        self.pipeyard = [*self.enter, *PIPEYARD]
        self.env = {"HOST_NETWORK": f"container:{name}"}

    def ip(self, command):
        ip(f"-netns {self.name} {command}")


class Pair:
    """A cable joins the hosts' ib0, which nothing else reaches. Their eth0 reach `gateway`."""

    def __init__(self, docker, cleanup):
        bridge = f"rig{uuid.uuid4().hex[:8]}"
        ip(f"link add {bridge} up type bridge")
        cleanup.callback(ip, f"link delete {bridge}")
        # The kernel gives each link a new index, so tests that run together get separate subnets.
        subnet = BENCHMARK_RANGE[socket.if_nametoindex(bridge) * 8 % BENCHMARK_RANGE.num_addresses]
        self.gateway = subnet + 1
        ip(f"address add {self.gateway}/29 dev {bridge}")

        self.server = Host(f"{bridge}s", "192.0.2.1", docker, cleanup)
        self.client = Host(f"{bridge}c", "192.0.2.2", docker, cleanup)
        self.server.ip(f"link add ib0 type veth peer name ib0 netns {self.client.name}")
        for number, host in enumerate((self.server, self.client), 2):
            ip(f"link add {host.name} up master {bridge} type veth peer eth0 netns {host.name}")
            cleanup.callback(ip, f"link delete {host.name}")
            for link, address in (("eth0", subnet + number), ("ib0", host.address)):
                host.ip(f"address add {address}/29 dev {link}")
                host.ip(f"link set {link} up")


@contextlib.contextmanager
def pair_of_hosts(docker):
    with contextlib.ExitStack() as cleanup:
        yield Pair(docker, cleanup)
