"""Puts one question to cloud-init for many cases. It runs in the root that cloud_init.rs makes.

cloud-init makes every decision. Only what would touch hardware or run the user's code is replaced.
"""

import argparse
import copy
import functools
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import types
from pathlib import Path

# It empties /etc and /var below, so it must never be started outside that root.
assert os.getpid() == 1 and not os.listdir("/etc") and not os.listdir("/var")

import yaml
from cloudinit import distros, safeyaml, stages, util
from cloudinit.cmd import main
from cloudinit.distros import networking
from cloudinit.handlers import boot_hook

GENERATOR = "lib/systemd/system-generators/cloud-init-generator"
INSTANCE = Path("/var/lib/cloud/instance")
warnings = []
# What the replaced functions have been called with during the current case.
seen = {}


class WarningCollector(logging.Handler):
    """Adds each record of cloud-init's log to `warnings`."""

    def emit(self, record):
        warnings.append(ascii(record.getMessage()))


def only_loopback(host, *rest, resolve=socket.getaddrinfo, **named):
    """getaddrinfo, but for every host other than 127.0.0.1 it fails."""
    if host != "127.0.0.1":
        raise socket.gaierror("only the test's own server may be asked")
    return resolve(host, *rest, **named)


def nothing(*_, **__):
    pass


def mock_the_machine():
    """Replaces the parts of cloud-init that need disks, a network or a running system."""
    logging.getLogger().addHandler(WarningCollector(logging.WARNING))
    socket.getaddrinfo = only_loopback
    boot_hook.subp = types.SimpleNamespace(subp=nothing)
    util.is_container = lambda: False
    # A directory stands for a volume labelled cidata.
    util.find_devs_with = lambda rule=None, **_: (
        ["/cidata"] if os.path.isdir("/cidata") and rule in ("TYPE=vfat", "LABEL=cidata") else []
    )
    util.mount_cb = lambda device, callback, data: callback(device, data)
    distros.Distro._apply_hostname = nothing
    distros.Distro.generate_fallback_config = lambda _: {"fallback": True}
    distros.Distro.apply_network_config = lambda _, config, **__: seen.update(network=config)
    networking.Networking.wait_for_physdevs = nothing
    stages.Init._apply_netcfg_names = nothing
    util.close_stdin = main.welcome = main.validate_cloudconfig_schema = nothing
    main.logging.setupLogging = nothing
    util.fixup_output = lambda *_: (None, None)
    main.netinfo.debug_info = str
    main.run_module_section = lambda *_: []
    consume_data = stages.Init.consume_data

    def note_frequency(init, frequency="once-per-instance"):
        if frequency == "once-per-instance":
            seen["is_first_boot"] = True
        consume_data(init, frequency)

    stages.Init.consume_data = note_frequency
    # It reads the same files many times in a boot.
    parse = functools.cache(yaml.load)
    yaml.load = lambda text, Loader: copy.deepcopy(parse(text, Loader))


def start_afresh():
    """Removes what the last case left, and writes the few files that cloud-init must find."""
    for directory in ("/etc", "/var", "/run", "/cidata"):
        shutil.rmtree(directory, ignore_errors=True)
    os.makedirs("/run/cloud-init")
    write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nsyslog:x:1:1::/:/bin/sh\n")
    write("/etc/group", "root:x:0:\nadm:x:4:\n")
    write("/proc/cmdline", "ro\n")
    write("/proc/uptime", "1.0 1.0\n")
    warnings.clear()
    seen.clear()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def user_config():
    """The merged cloud-config, as the modules read it."""
    return ascii(util.read_conf(INSTANCE / "cloud-config.txt"))


def loads(text):
    """Whether cloud-init's YAML loader takes `text`."""
    try:
        safeyaml.load(text)
        return True
    except Exception:
        return False


def consume(file):
    """What cloud-init makes of `file` as the user data of a NoCloud seed."""
    start_afresh()
    write("/etc/cloud/cloud.cfg", "datasource_list: [NoCloud]\nsystem_info: {distro: debian}")
    write("/var/lib/cloud/seed/nocloud/meta-data", "{instance-id: node1, local-hostname: node1}")
    shutil.copy(Path("/work", file), "/var/lib/cloud/seed/nocloud/user-data")
    init = stages.Init(ds_deps=["FILESYSTEM"])
    init.initialize()
    init.fetch()
    init.instancify()
    warnings.clear()
    try:
        init.update()
        init.consume_data()
    except Exception as error:
        warnings.append(ascii(error))
    places = [INSTANCE / "scripts", INSTANCE / "boothooks", Path("/var/lib/cloud/scripts")]
    scripts = [path for place in places for path in sorted(place.rglob("*")) if path.is_file()]
    return {
        "config": user_config(),
        "scripts": [ascii(path.read_bytes()) for path in scripts],
        "warnings": list(warnings),
    }


def is_started_by_systemd():
    """Runs the generator, which looks for the marker that disables it and then runs ds-identify."""
    subprocess.run(["/bin/sh", "/" + GENERATOR, *["/run/units"] * 3], capture_output=True)
    return os.path.islink("/run/units/multi-user.target.wants/cloud-init.target")


def boot(tree):
    """Runs the local and the network stage of `cloud-init init` on the system in `tree`."""
    start_afresh()
    tree = Path("/work", tree)
    for name in ("etc", "var", "cidata"):
        if (tree / name).exists():
            shutil.copytree(tree / name, "/" + name, symlinks=True, dirs_exist_ok=True)
    if (tree / GENERATOR).exists() and not is_started_by_systemd():
        return {"datasource": "disabled"}
    for is_local in (True, False):
        options = argparse.Namespace(
            local=is_local, files=[], debug=False, force=False, reporter=None
        )
        datasource, _ = main.main_init("init", options)
    shutil.rmtree(tree / "var/lib/cloud", ignore_errors=True)
    shutil.copytree("/var/lib/cloud", tree / "var/lib/cloud", symlinks=True)
    hostname = Path("/etc/hostname")
    return {
        "datasource": datasource and datasource.dsname,
        "hostname": hostname.read_text().strip() if hostname.exists() else None,
        "network": seen.get("network"),
        "config": user_config(),
        "is_first_boot": "is_first_boot" in seen,
    }


question = {"loads": loads, "consume": consume, "boot": boot}[sys.argv[1]]
if question is not loads:
    mock_the_machine()
cases = json.loads(Path("/work/cases.json").read_text())
Path("/work/answers.json").write_text(json.dumps([question(case) for case in cases]))
