# The manual's Slurm example on a private cluster of three nodes. Needs root.
#
#   make test-slurm
#   make test-slurm FILTER='requeue_*'     the checks that match

.PHONY: test-slurm
test-slurm: $(addprefix $(TESTS)/bin/,custody mark await)
	@sh tests/slurm/fetch.sh $(TOOLS)/slurm
	@$(PYTHON) -B tests/docs/pages.py . show docs/batch.md sh >$(TESTS)/slurm-example.sh
	@bash tests/slurm/cluster.sh start $(TOOLS)/slurm '$(or $(FILTER),*)' \
		$^ $(TESTS)/slurm-example.sh tests/slurm/checks.sh
