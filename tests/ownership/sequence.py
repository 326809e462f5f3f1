"""One seed's story: what was there before, the run beside a stranger, the ending, the sweeps."""

import random

import engine
from client import TIMEOUT, Client
from oracle import BEFORE, RUN, STRANGER, Oracle, Resource, Violation
from run import ENDINGS, Run
from steps import COMPOSE, CONTAINER_NAMES, Actor, container_body


class Sequence:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.oracle = Oracle()
        self.history = []
        self.log = self.history.append
        self.images = [engine.IMAGE]
        self.privileged = seed % 2 == 0
        self.ending = self.random.choices(list(ENDINGS), list(ENDINGS.values()))[0]
        self.run = Run(self.privileged, self.ending)
        self.client = Client()
        self.stranger = Actor(STRANGER, self.client, self)
        self.actor = Actor(RUN, self.run, self)
        # Whether custody may say `unknown` though nothing of the run's is left.
        self.may_doubt = False
        self.verdicts = []

    def chance(self, probability):
        return self.random.random() < probability

    def play(self):
        before = Actor(BEFORE, self.client, self)
        if self.chance(0.1):
            before.compose()
        for _ in range(self.random.randint(0, 5)):
            before.step()
        self.start()
        for _ in range(self.random.randint(4, 14)):
            (self.actor if self.chance(0.6) else self.stranger).step()
        if self.ending == "timeout":
            self.run.await_timeout()
        if self.chance(0.15):
            self.abandon_a_create()
        held = self.oracle.held_older_volumes()
        self.log(f"ending: {self.ending}")
        self.run.end()
        self.create_meanwhile()
        status = self.run.wait()
        if self.ending != "both killed" and self.judge(held, status):
            return
        for _ in range(2 if self.ending == "both killed" else 1):
            if self.sweep():
                return

    def start(self):
        options, variables = [], {}
        if self.chance(0.35):
            self.actor.bypass_rate = 0.4
        elif not self.privileged and self.chance(0.6):
            options.append("--docker-shared")
        self.may_doubt = not self.privileged and not options
        if self.chance(0.06):
            # Without the variable, this would take down the project that was there before.
            options += ["--cleanup", f"{COMPOSE} down -v"]
            variables["COMPOSE_PROJECT_NAME"] = "ci"
            self.actor.projects = ["dev", "ci"]
        self.log(f"custody run --docker {options} as {'root' if self.privileged else 'a user'}")
        self.run.start(options, variables)

    def abandon_a_create(self):
        name = self.oracle.late_name = f"late{self.seed}"
        self.log(f"run: create container {name}, without waiting for the reply")
        self.run.request("POST", f"/containers/create?name={name}", container_body(), wait=False)
        self.may_doubt |= self.ending in ("both killed", "keeper killed", "front killed")

    def create_meanwhile(self):
        """The stranger works during a release. Only the replies can tell what is the stranger's."""
        if not self.chance(0.4):
            return
        volume = f"meanwhile{len(self.history)}"
        engine.call("POST", "/volumes/create", {"Name": volume})
        self.oracle.add(Resource("volume", volume, volume), STRANGER)
        name = self.random.choice(CONTAINER_NAMES)
        path = f"/containers/create?name={name}"
        status, reply = self.client.request("POST", path, container_body())
        if status == 201:
            self.oracle.add(Resource("container", reply["Id"], name), STRANGER)
        self.log(f"stranger, meanwhile: create volume {volume} and container {name} -> {status}")

    def sweep(self):
        """By the time of a sweep, names may have moved to other things."""
        self.oracle.update(RUN)
        for _ in range(self.random.randint(0, 4)):
            self.stranger.step()
        held = self.oracle.held_older_volumes()
        self.log("custody sweep")
        sweep = self.run.sweep()
        self.create_meanwhile()
        return self.judge(held, sweep.wait(TIMEOUT))

    def judge(self, held, status):
        release = self.run.release()
        self.log(f"status {status}, verified: {release['verified']}")
        for each in release["resources"]:
            name = each["name"] or each["id"]
            self.log(f"  {each['kind']} {name!s:.24}: {each['state']} {each.get('detail') or ''}")
        self.oracle.judge(release, held, self.privileged, self.may_doubt)
        if status >= 0 and (status == 123) == release["verified"]:
            raise Violation("the exit status contradicts the receipt", status)
        self.verdicts.append(release["verified"])
        return release["verified"]

    def close(self):
        self.run.close()
        self.client.hang_up()
        engine.reset()
