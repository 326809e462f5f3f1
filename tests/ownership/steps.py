"""What an actor can do. Names come from small pools, so that actors meet on them."""

import engine
from oracle import BEFORE, RUN, Resource

CONTAINER_NAMES = ["c1", "c2", "c3", "c4", "c5"]
VOLUME_NAMES = ["v1", "v2", "v3"]
NETWORK_NAMES = ["n1", "n2"]
PROJECT_LABEL = "com.docker.compose.project"
COMPOSE = str(engine.WORK / "docker-compose")
COMPOSE_FILE = f"""
services:
  db:
    image: {engine.IMAGE}
    command: [/busybox, sleep, "3600"]
    stop_signal: SIGKILL
    environment: {{REVISION: "${{REVISION:-0}}"}}
    volumes: [/anonymous, "named:/named"]
volumes:
  named:
"""


def container_body(image=engine.IMAGE):
    command = ["/busybox", "sleep", "3600"]
    return {"Image": image, "Cmd": command, "HostConfig": {"NetworkMode": "host"}}


class Actor:
    def __init__(self, name, client, sequence):
        self.name, self.client = name, client
        self.random, self.oracle, self.log = sequence.random, sequence.oracle, sequence.log
        self.images = sequence.images
        self.bypass_rate = 0
        self.projects = ["dev"]
        self.route = "host"

    def step(self):
        self.route = "path" if self.random.random() < self.bypass_rate else "host"
        # Compose and running containers are rare because they take most of the time.
        weights = {
            self.create_container: 22,
            self.create_volume: 12,
            self.create_network: 4,
            self.remove: 12,
            self.recreate: 14,
            self.rename: 7,
            self.commit: 4,
            self.execute: 4,
            self.compose: 12 if self.project_resources("dev") else 2,
            self.restore_volume: 10 if self.name == BEFORE else 0,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, resources):
        return self.random.choice(resources) if resources else None

    def record(self, what, reply, targets=()):
        status, body = reply
        error = f" {body['message']!r:.100}" if status in (1, 500) and body else ""
        way = " by path" if self.route == "path" else ""
        self.log(f"{self.name}{way}: {what} -> {status}{error}")
        self.oracle.update(self.name, targets, self.route == "path")

    def request(self, what, method, path, body=None, targets=()):
        reply = self.client.request(method, path, body, route=self.route, linger=self.chance(0.3))
        self.record(what, reply, targets)
        return reply[1] if reply[0] < 300 else None

    def copied_labels(self):
        """As a tool that clones or restores things does."""
        source = self.pick(self.oracle.all()) if self.chance(0.3) else None
        if not source:
            return {}, ""
        labels = {k: v for k, v in source.labels.items() if not k.startswith("com.docker.")}
        return labels, f", labels of {source}"

    def create_container(self, name=None):
        name = name or self.random.choice(CONTAINER_NAMES)
        body = container_body(self.random.choice(self.images))
        host = body["HostConfig"]
        body["Labels"], what = self.copied_labels()
        if self.chance(0.4):
            body["Volumes"] = {"/anonymous": {}}
            what += ", anonymous volume"
        if self.chance(0.4):
            anonymous = [each.id for each in self.oracle.all() if each.anonymous]
            volume = self.random.choice(VOLUME_NAMES + anonymous[:1])
            if self.chance(0.5):
                host["Binds"] = [f"{volume}:/named"]
            else:
                host["Mounts"] = [{"Type": "volume", "Source": volume, "Target": "/named"}]
            what += f", {'binds' if 'Binds' in host else 'mounts'} {volume[:12]}"
        if self.chance(0.3) and (source := self.pick(self.oracle.all("container"))):
            host["VolumesFrom"] = [source.name]
            what += f", volumes from {source}"
        if self.chance(0.3) and (network := self.pick(self.oracle.all("network"))):
            host["NetworkMode"] = network.name
            what += f", on {network}"
        what = f"create container {name} of {body['Image']}{what}"
        if self.request(what, "POST", f"/containers/create?name={name}", body) and self.chance(
            0.07
        ):
            self.start(name)

    def start(self, name):
        self.request(f"start {name}", "POST", f"/containers/{name}/start")

    def create_volume(self, name=None):
        self.create("volume", name or self.random.choice(VOLUME_NAMES))

    def create_network(self, name=None):
        self.create("network", name or self.random.choice(NETWORK_NAMES), CheckDuplicate=True)

    def create(self, kind, name, **more):
        labels, what = self.copied_labels()
        body = {"Name": name, "Labels": labels, **more}
        self.request(f"create {kind} {name}{what}", "POST", f"/{kind}s/create", body)

    def restore_volume(self):
        """Puts a volume's folder in place behind the engine's back, as a backup tool does."""
        name = self.random.choice(VOLUME_NAMES)
        if name not in engine.volume_names():
            (engine.VOLUMES / name / "_data").mkdir(parents=True)
            self.record(f"restore the folder of volume {name}", ("done", None))

    def remove(self):
        target = self.pick([each for each in self.oracle.all() if each.kind != "exec"])
        if not target:
            return None
        path = f"/{target.kind}s/{self.random.choice([target.id, target.name])}"
        what, targets = f"remove {target}", [target]
        if target.kind == "container":
            path += "?force=1"
            if self.chance(0.4):
                path, what = path + "&v=1", what + " with its volumes"
                targets += [each for each in self.oracle.used_by(target) if each.anonymous]
        self.request(what, "DELETE", path, targets=targets)
        return target

    def recreate(self):
        target = self.remove()
        if target and not target.anonymous:
            getattr(self, f"create_{target.kind}")(target.name)

    def rename(self):
        if target := self.pick(self.oracle.all("container")):
            name = self.random.choice(CONTAINER_NAMES)
            path = f"/containers/{target.name}/rename?name={name}"
            self.request(f"rename {target} to {name}", "POST", path)

    def commit(self):
        # Compose would take the containers of an image with its labels for its own.
        plain = [each for each in self.oracle.all("container") if PROJECT_LABEL not in each.labels]
        if target := self.pick(plain):
            image = f"image{len(self.images)}"
            path = f"/commit?container={target.name}&repo={image}"
            if self.request(f"commit {target} as {image}", "POST", path):
                self.images.append(image)

    def execute(self):
        containers = self.oracle.all("container")
        target = self.pick([each for each in containers if each.running] or containers)
        if not target:
            return
        if not target.running:
            self.start(target.name)
        argv = ["/busybox", "sleep", str(self.random.randrange(10**6, 10**7))]
        path = f"/containers/{target.name}/exec"
        made = self.request(f"create an exec in {target}", "POST", path, {"Cmd": argv})
        if not made:
            return
        path = f"/exec/{made['Id']}"
        self.request("start the exec", "POST", f"{path}/start", {"Detach": True})
        pid = engine.wait_until(lambda: engine.call("GET", f"{path}/json")["Pid"], "an exec's pid")
        process = Resource("exec", str(pid), f"{pid} in {target.name}", uses=[target.key])
        process.data = "".join(word + "\0" for word in argv).encode()
        engine.wait_until(lambda: self.oracle.is_intact(process, {}), "an exec to start")
        self.oracle.add(process, self.name, self.route == "path")

    def project_resources(self, project):
        members = [each for each in self.oracle.all() if each.labels.get(PROJECT_LABEL) == project]
        volumes = [used for each in members for used in self.oracle.used_by(each) if used.anonymous]
        names = (f"{project}_named", f"{project}_default")
        return members + volumes + [each for each in self.oracle.all() if each.name in names]

    def compose(self):
        project = self.random.choice(self.projects)
        targets = self.project_resources(project)
        action = self.random.choice(["up -d", "up --no-start", "up --no-start"])
        if targets and self.chance(0.35):
            action = self.random.choice(["down", "down -v"])
        if action != "down -v":
            targets = [each for each in targets if each.kind != "volume"]
        # A new value makes `up` recreate the container.
        revision = self.name if self.name == RUN or self.chance(0.5) else BEFORE
        argv = [COMPOSE, "-p", project, *action.split()]
        reply = self.client.command(argv, {"REVISION": revision}, route=self.route)
        self.record(f"REVISION={revision} compose -p {project} {action}", reply, targets)
