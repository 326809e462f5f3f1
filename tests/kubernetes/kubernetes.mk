# The Kubernetes backend against a private cluster of one node, with real pods. Needs root.
#
#   make test-kubernetes
#   make test-kubernetes FILTER='kubernetes_batch/*'

KUBERNETES_VERSION := 1.34.3
# The tests spend most of their time waiting for pods to start and to end.
KUBERNETES_JOBS ?= 8
KUBERNETES_OBJECTS := $(call objects_of,$(wildcard tests/kubernetes/*.c))

.PHONY: kubernetes-tools test-kubernetes-programs test-kubernetes

kubernetes-tools: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/kubernetes/fetch.sh $(TOOLS)/kubernetes $(KUBERNETES_VERSION)

$(KUBERNETES_OBJECTS): | $(filter setup,$(MAKECMDGOALS))
$(TESTS)/kubernetes-e2e: $(KUBERNETES_OBJECTS) $(call objects_of,$(wildcard tests/support/*.c))
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -o $@ $^ -lcriterion $(LDLIBS)

test-kubernetes-programs: $(TESTS)/kubernetes-e2e $(PROGRAMS) $(TESTS)/bin/custody $(FIXTURES) \
	$(EXAMPLES) test-paths

test-kubernetes: test-kubernetes-programs kubernetes-tools inspect-site
	@rm -rf $(TESTS)/receipts
	@bash tests/kubernetes/with_cluster.sh $(TOOLS)/kubernetes \
		bash tests/kubernetes/run_tests.sh $(TESTS)/kubernetes-e2e $(KUBERNETES_JOBS) '$(FILTER)'
	@$(PYTHON) tests/tools/check_receipts.py docs/receipt.schema.json $(TESTS)/receipts

bench: $(if $(filter kubernetes,$(or $(BENCH),kubernetes)),kubernetes-tools test-paths)

-include $(KUBERNETES_OBJECTS:.o=.d)
