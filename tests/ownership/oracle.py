"""Who owns what, learned only by looking at the engine and the disk after each step.

Steps are taken one at a time, so whatever appears during one belongs to the actor who took it.
Labels, names and custody's journal play no part.
"""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import engine

BEFORE, RUN, STRANGER = "before", "run", "stranger"


class Violation(Exception):
    """Its arguments are the rule that was broken, and the details."""


@dataclass(eq=False)
class Resource:
    kind: str
    id: str
    name: str
    owner: str = ""
    bypassed: bool = False  # made by a client that ignored DOCKER_HOST
    running: bool = False
    labels: dict = field(default_factory=dict)
    uses: list = field(default_factory=list)  # keys: a container's mounts, an exec's container
    data: bytes = b""  # what was written to a volume; an exec's command line

    @property
    def key(self):
        return self.kind, self.id

    @property
    def anonymous(self):
        return self.kind == "volume" and bool(re.fullmatch("[0-9a-f]{64}", self.id))

    def __str__(self):
        name = self.name[:12] if self.anonymous else self.name
        return f"{self.kind} {name} ({self.owner}{', by path' if self.bypassed else ''})"


def data_file(volume):
    return engine.VOLUMES / volume.id / "_data/rows"


def read(path):
    with contextlib.suppress(OSError):
        return Path(path).read_bytes()


def look():
    """What the engine has, in an order that does not depend on its random ids."""
    networks = sorted(engine.networks(), key=lambda each: each["Name"])
    found = [Resource("network", n["Id"], n["Name"], labels=n["Labels"] or {}) for n in networks]
    volumes = []
    for each in sorted(engine.containers(), key=lambda each: each["Names"]):
        mounts = sorted(each["Mounts"], key=lambda mount: mount["Destination"])
        uses = [("volume", mount["Name"]) for mount in mounts if mount["Type"] == "volume"]
        volumes += [name for _, name in uses]
        joined = {each["HostConfig"]["NetworkMode"], *(each["NetworkSettings"]["Networks"] or ())}
        uses += [("network", n["Id"]) for n in networks if joined & {n["Name"], n["Id"]}]
        name = "".join(each["Names"][:1]).lstrip("/")
        container = Resource("container", each["Id"], name, labels=each["Labels"] or {}, uses=uses)
        container.running = each["State"] == "running"
        found.append(container)
    on_disk = sorted(engine.volume_names())
    found += [Resource("volume", name, name) for name in volumes + on_disk if name in on_disk]
    return {each.key: each for each in found}


def doubts_only_processes(release):
    """As a sweep does without a cgroup. What it says of Docker must hold all the same."""
    unsettled = [each for each in release["resources"] if each["state"] not in ("removed", "kept")]
    return {(each["kind"], each["id"]) for each in unsettled} == {("process", None)}


class Oracle:
    def __init__(self):
        self.resources = {}
        self.late_name = None  # of a container that the run asked for and did not wait for

    def all(self, kind=None):
        return [each for each in self.resources.values() if kind in (None, each.kind)]

    def used_by(self, resource):
        return [self.resources[key] for key in resource.uses if key in self.resources]

    def users_of(self, resource):
        return [each for each in self.all("container") if resource.key in each.uses]

    def add(self, resource, owner, bypassed=False):
        resource.owner, resource.bypassed = owner, bypassed
        if resource.kind == "volume":
            resource.data = os.urandom(64)
            data_file(resource).write_bytes(resource.data)
        self.resources[resource.key] = resource

    def is_intact(self, resource, found):
        if resource.kind == "exec":
            return read(f"/proc/{resource.id}/cmdline") == resource.data
        if resource.kind == "volume":
            return read(data_file(resource)) == resource.data
        return resource.key in found

    def update(self, actor, targets=(), bypassed=False):
        """Takes in a step of `actor`, who asked for only `targets` to be stopped or removed."""
        found = look()
        spared = {each.key for each in self.all() if each.owner != RUN and each not in targets}
        for each in self.all():
            now = found.get(each.key)
            protected = each.key in spared and (each.kind != "exec" or each.uses[0] in spared)
            if not self.is_intact(each, found):
                if protected:
                    raise Violation(f"someone else's {each.kind} was destroyed", each)
                del self.resources[each.key]
            elif each.kind == "container":
                if protected and each.running and not now.running:
                    raise Violation("someone else's container was stopped", each)
                each.name, each.running, each.uses = now.name, now.running, now.uses
        for key, each in found.items():
            if key in self.resources:
                continue
            if each.name == self.late_name:
                self.add(each, RUN)
            else:
                self.add(each, actor, bypassed)

    def held_older_volumes(self):
        """Anonymous volumes, whose data can be found again only through a container."""
        older = [each for each in self.all() if each.anonymous and each.owner == BEFORE]
        return [each for each in older if self.users_of(each)]

    def may_be_kept(self, privileged):
        """The run's containers that alone hold another's anonymous volume, and what they use."""
        kept = []
        for volume in self.all("volume"):
            users = self.users_of(volume)
            foreign = volume.owner != RUN or (volume.bypassed and not privileged)
            if volume.anonymous and foreign and all(u.owner == RUN for u in users):
                for container in users:
                    kept += [container, *self.used_by(container)]
        return kept + [each for each in self.all("exec") if set(self.used_by(each)) & set(kept)]

    def is_stuck(self, resource, privileged):
        """Whether custody is right to leave this of the run's, provided that it says so."""
        if not privileged and (resource.bypassed or resource.kind == "exec"):
            return True
        return any(u.owner != RUN or self.is_stuck(u, privileged) for u in self.users_of(resource))

    def judge(self, release, held, privileged, may_doubt):
        """Checks a receipt's `release`. `held` is held_older_volumes() from before it."""
        self.update(RUN)
        for volume in held:
            if not self.users_of(volume):
                raise Violation("an older anonymous volume lost its last container", volume)
        said_kept = {each["id"] for each in release["resources"] if each["state"] == "kept"}
        kept = [each for each in self.may_be_kept(privileged) if each.id in said_kept]
        used = [used for each in kept for used in self.used_by(each)]
        kept += [each for each in used if privileged or not each.bypassed]
        left = [each for each in self.all() if each.owner == RUN and each not in kept]
        verified = release["verified"] or (not privileged and doubts_only_processes(release))
        for each in left:
            if verified:
                raise Violation(f"verified with the run's {each.kind} left", each)
            if not self.is_stuck(each, privileged) and each.name != self.late_name:
                raise Violation(f"the run's {each.kind} was left for no reason", each)
        if not verified and not left and not may_doubt:
            raise Violation("unverified for no reason", release["reason"])
