# The Docker tests against a private Docker 28 or newer with the containerd image store. Needs root.
#
#   make test-docker28                      a sample
#   make test-docker28 FILTER='relay/*'     the tests that match
#   make test-docker28 FILTER=all           every suite that uses the machine's engine

DOCKER28_ALL := @(docker*|relay*|sandbox_docker*)/*
DOCKER28_SAMPLE := @(docker|docker_exec|relay)/*
DOCKER28_FILTER = $(if $(filter all,$(FILTER)),$(DOCKER28_ALL),$(or $(FILTER),$(DOCKER28_SAMPLE)))

.PHONY: test-docker28
test-docker28: test-e2e-programs test-docker-clients
	@sh tests/docker28/fetch.sh $(TOOLS)/docker28
	@sh tests/docker28/with_engine.sh $(TOOLS)/docker28 \
		$(TESTS)/e2e --jobs $(E2E_JOBS) --filter '$(DOCKER28_FILTER)'
