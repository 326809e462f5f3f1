# This folder stands for the reader's own project, in which the docs' examples are run.

test:
	@echo passed

integration:
	@docker compose ps --quiet | grep -q .
	@echo "signed in with $$API_TOKEN"
